package servers

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
)

// Version is a release of Apache RocketMQ.
type Version string

// The releases that the tests run against. Most tests take V5.
const (
	V55 Version = "5.5.1"
	V5  Version = "5.3.3"
	V4  Version = "4.9.4"
)

func versions() []Version { return []Version{V55, V5, V4} }

// Jars are Java programs or libraries that Maven provides. The sandbox has no network,
// so [Main] has Maven put them in the user's cache before it enters.
type Jars struct {
	name    string
	project fs.FS    // has pom.xml at its root
	goals   []string // what Maven runs to fill the project's target folder
	classes []string // the folders that [Jars.Compile] has filled
}

// Jars returns the release's name server, broker and Java client.
func (v Version) Jars() Jars {
	return libraries("rocketmq", string(v), "rocketmq-namesrv", "rocketmq-broker")
}

// proxyJars returns RocketMQ's own proxy.
func proxyJars() Jars { return libraries("rocketmq-proxy", string(V5), "rocketmq-proxy") }

// GRPCClient returns RocketMQ's gRPC client for Java, which talks to a proxy.
func GRPCClient() Jars { return libraries("rocketmq-client-java", "5.1.0", "rocketmq-client-java") }

// Application returns what `mvn package` makes of the project in a folder. Pass it to [Main].
func Application(dir string) Jars {
	return Jars{name: filepath.Base(dir), project: os.DirFS(dir), goals: []string{"package"}}
}

const (
	pomFormat = `<project><modelVersion>4.0.0</modelVersion>
<groupId>delayd</groupId><artifactId>integration</artifactId><version>0</version>
<dependencies>%s</dependencies></project>`
	dependencyFormat = `
<dependency><groupId>org.apache.rocketmq</groupId><artifactId>%s</artifactId><version>%s</version></dependency>`
)

// libraries returns some of RocketMQ's artifacts, with all that they depend on.
func libraries(name, version string, artifacts ...string) Jars {
	var dependencies strings.Builder
	for _, artifact := range artifacts {
		fmt.Fprintf(&dependencies, dependencyFormat, artifact, version)
	}
	return Jars{
		name:    name + "-" + version,
		project: fstest.MapFS{"pom.xml": {Data: fmt.Appendf(nil, pomFormat, &dependencies)}},
		goals:   []string{"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=target"},
	}
}

// sources returns the files that Maven reads, and a digest of them.
func (j Jars) sources() (files fstest.MapFS, digest []byte, err error) {
	files, hash := fstest.MapFS{}, sha256.New()
	err = fs.WalkDir(j.project, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path != "pom.xml" && !strings.HasPrefix(path, "src/") {
			return err
		}
		data, err := fs.ReadFile(j.project, path)
		files[path] = &fstest.MapFile{Data: data}
		fmt.Fprintf(hash, "%q %q\n", path, data)
		return err
	})
	return files, hash.Sum(nil), err
}

// cacheDir is named after the digest of the sources, so that a change to them is fetched and built anew.
func (j Jars) cacheDir(digest []byte) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "delayd", fmt.Sprintf("%s-%.4x", j.name, digest)), err
}

// dir returns the folder that holds the jars, or an error if they have not been fetched.
func (j Jars) dir() (string, error) {
	_, digest, err := j.sources()
	if err != nil {
		return "", err
	}
	dir, err := j.cacheDir(digest)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("%s is missing; fetching it needs Maven (on Debian: apt-get install maven) and a network: "+
			"the first lines of the output say what failed", dir)
	}
	return dir, nil
}

// fetch fills the cache from Maven Central, unless that has been done.
func (j Jars) fetch() error {
	files, digest, err := j.sources()
	if err != nil {
		return err
	}
	dir, err := j.cacheDir(digest)
	if _, missing := os.Stat(dir); err != nil || missing == nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	// The jars are renamed into place, so that an interrupted fetch leaves no partial set.
	staging, err := os.MkdirTemp(filepath.Dir(dir), "fetching-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, files); err != nil {
		return err
	}
	cmd, err := tool{"mvn", "maven"}.command(append([]string{"--batch-mode", "--quiet"}, j.goals...)...)
	if err != nil {
		return err
	}
	cmd.Dir = staging
	fmt.Fprintf(os.Stderr, "integration: fetching %s into %s\n", j.name, dir)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("mvn: %w\n%s", err, output)
	}
	// If the folder exists now, another run has just fetched the same.
	if err := os.Rename(filepath.Join(staging, "target"), dir); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

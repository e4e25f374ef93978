package servers

import (
	"fmt"
	"os"
	"path/filepath"
)

// Version is a release of Apache RocketMQ.
type Version string

// The releases that the tests run against.
const (
	V5 Version = "5.3.3"
	V4 Version = "4.9.4"
)

// pomFormat is a Maven project that needs a version's name server and broker.
const pomFormat = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>delayd</groupId>
  <artifactId>integration</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-namesrv</artifactId>
      <version>%[1]s</version>
    </dependency>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-broker</artifactId>
      <version>%[1]s</version>
    </dependency>
  </dependencies>
</project>
`

// jars returns the folder of the version's class path in the user's cache, and whether it is there.
func (v Version) jars() (dir string, cached bool, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", false, err
	}
	dir = filepath.Join(cache, "delayd", "rocketmq-"+string(v))
	_, missing := os.Stat(dir)
	return dir, missing == nil, nil
}

// fetch fills the cache from Maven Central, unless that has been done.
func (v Version) fetch() error {
	dir, cached, err := v.jars()
	if err != nil || cached {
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
	pom, fetched := filepath.Join(staging, "pom.xml"), filepath.Join(staging, "jars")
	if err := os.WriteFile(pom, fmt.Appendf(nil, pomFormat, v), 0o600); err != nil {
		return err
	}
	cmd, err := tool{"mvn", "maven"}.command("--batch-mode", "--quiet", "--file", pom,
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+fetched)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "integration: fetching RocketMQ %s into %s\n", v, dir)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("mvn: %w\n%s", err, output)
	}
	// If the folder exists now, another run has just fetched the same.
	if err := os.Rename(fetched, dir); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

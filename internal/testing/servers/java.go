package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const jdkPackage = "openjdk-17-jdk-headless"

// RunJava runs a source file to its end, with the cluster's own release of the Java client on its class path.
func (c *Cluster) RunJava(tb testing.TB, source string, args ...string) {
	tb.Helper()
	c.version.Jars().Run(tb, source, args...)
}

// Run runs a Java program to its end, and returns what it printed. It must end with the status 0.
func (j Jars) Run(tb testing.TB, program string, args ...string) string {
	tb.Helper()
	output, err := j.Command(tb, program, args...).CombinedOutput()
	if err != nil {
		tb.Fatalf("java %s, which needs a JDK: %v\n%s", program, err, output)
	}
	return string(output)
}

// Command returns the command that runs a Java program, which is a source file or a main class,
// with the jars on its class path. It ends with the test, so [Watch] can run it in the background.
func (j Jars) Command(tb testing.TB, program string, args ...string) *exec.Cmd {
	tb.Helper()
	java, err := tool{"java", jdkPackage}.command()
	must(tb, err)
	// Otherwise a 5.x client finds the broker's logging configuration in its jar, and spends seconds on it.
	home := tb.TempDir()
	logging := filepath.Join(home, "logback.xml")
	must(tb, os.WriteFile(logging, []byte("<configuration/>"), 0o600))
	return exec.CommandContext(tb.Context(), java.Path, slices.Concat([]string{
		"-XX:+UseSerialGC", quickCompiler, "-Duser.home=" + home, "-Drmq.logback.configurationFile=" + logging,
		"-cp", j.classPath(tb), program,
	}, args)...)
}

// Compile returns the jars with a program added, for one that spans several files of a folder.
// The source is the file of its main class.
func (j Jars) Compile(tb testing.TB, source string) Jars {
	tb.Helper()
	classes := tb.TempDir()
	javac, err := tool{"javac", jdkPackage}.command("-J-XX:+UseSerialGC", "-J"+quickCompiler, "-proc:none",
		"-cp", j.classPath(tb), "-sourcepath", filepath.Dir(source), "-d", classes, source)
	must(tb, err)
	if output, err := javac.CombinedOutput(); err != nil {
		tb.Fatalf("javac %s: %v\n%s", source, err, output)
	}
	j.classes = append(slices.Clip(j.classes), classes)
	return j
}

func (j Jars) classPath(tb testing.TB) string {
	tb.Helper()
	dir, err := j.dir()
	must(tb, err)
	return strings.Join(append([]string{filepath.Join(dir, "*")}, j.classes...), string(filepath.ListSeparator))
}

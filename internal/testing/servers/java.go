package servers

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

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
	dir, err := j.dir()
	must(tb, err)
	java, err := tool{"java", "openjdk-17-jdk-headless"}.command()
	must(tb, err)
	return exec.CommandContext(tb.Context(), java.Path, slices.Concat([]string{
		"-XX:+UseSerialGC", quickCompiler, "-Duser.home=" + tb.TempDir(), "-cp", filepath.Join(dir, "*"), program,
	}, args)...)
}

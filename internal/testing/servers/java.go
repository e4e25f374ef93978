package servers

import (
	"path/filepath"
	"slices"
	"testing"
)

// RunJava runs a source file to its end, with the cluster's own release of the Java client on its class path.
func (c *Cluster) RunJava(tb testing.TB, source string, args ...string) {
	tb.Helper()
	cmd, err := tool{"java", "openjdk-17-jdk-headless"}.command(slices.Concat([]string{
		"-XX:+UseSerialGC", quickCompiler, "-Duser.home=" + tb.TempDir(), "-cp", filepath.Join(c.jars, "*"), source,
	}, args)...)
	must(tb, err)
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("java %s, which needs a JDK: %v\n%s", source, err, output)
	}
}

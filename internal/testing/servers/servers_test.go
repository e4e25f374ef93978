//go:build integration

package servers

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// markerVariable makes the test binary play a test that starts a server and hangs.
const markerVariable = "INTEGRATION_HANG_WITH_MARKER"

func TestMain(m *testing.M) {
	os.Exit(Main(m))
}

func TestABrokerRunsWhereTheOnlyInterfaceIsLoopback(t *testing.T) {
	for _, version := range []Version{V5, V4} {
		RocketMQ(t, version).CreateTopic(t, "orders", 2)
	}

	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	var up []string
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			up = append(up, i.Name)
		}
	}
	assert.Equal(t, []string{"lo"}, up)

	ours, err := os.Readlink("/proc/self/ns/net")
	require.NoError(t, err)
	brokers := processesWith(t, "BrokerStartup")
	require.Len(t, brokers, 2)
	for _, dir := range brokers {
		theirs, err := os.Readlink(filepath.Join(dir, "ns/net"))
		require.NoError(t, err)
		assert.Equal(t, ours, theirs)
	}
}

func TestNoServerOutlivesTheTests(t *testing.T) {
	if marker := os.Getenv(markerVariable); marker != "" {
		Redis(t, "--dbfilename", marker, "--set-proc-title", "no")
		fmt.Println("started")
		<-t.Context().Done()
	}

	// On SIGQUIT, as on a timeout, the tests crash and none of their cleanups runs.
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGQUIT} {
		marker := rand.Text()
		tests := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
		tests.Env = append(os.Environ(), markerVariable+"="+marker)
		output, err := tests.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, tests.Start())
		line, err := bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, "started\n", line)
		require.Len(t, processesWith(t, marker), 1)

		require.NoError(t, tests.Process.Signal(signal))

		require.Error(t, tests.Wait(), signal)
		require.Eventually(t, func() bool { return len(processesWith(t, marker)) == 0 }, readyTimeout, pollInterval, signal)
	}
}

func TestAMissingToolIsNamedWithItsPackage(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())

	require.ErrorContains(t, V5.Jars().fetch(), "apt-get install maven")
	_, err := javaServer{}.start("", t.TempDir())
	require.ErrorContains(t, err, "apt-get install openjdk-17-jre-headless")
}

func TestAServerThatFailsToStartShowsItsOutput(t *testing.T) {
	_, err := tool{program: "redis-server"}.start(t.TempDir(), "Ready", "--no-such-setting", "1")

	require.ErrorContains(t, err, "no-such-setting")
}

// processesWith returns the /proc folders of the processes whose arguments hold the text.
func processesWith(t *testing.T, text string) []string {
	t.Helper()
	dirs, err := filepath.Glob("/proc/[0-9]*")
	assert.NoError(t, err)
	return slices.DeleteFunc(dirs, func(dir string) bool {
		arguments, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		return !bytes.Contains(arguments, []byte(text))
	})
}

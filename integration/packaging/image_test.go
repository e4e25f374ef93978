//go:build integration

package packaging_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

// An image is what the Dockerfile describes, made without Docker.
type image struct {
	root            string // a folder with the binary and nothing else
	user            int
	env             []string
	entrypoint, cmd []string
	healthCheck     []string
}

func buildImage(t *testing.T) image {
	t.Helper()
	inClone := clone(t)
	dockerfile, err := os.ReadFile(filepath.Join(inClone.Dir, "Dockerfile"))
	require.NoError(t, err)
	line := func(pattern string) []string {
		match := regexp.MustCompile("(?m)^" + pattern + "$").FindStringSubmatch(string(dockerfile))
		require.NotNil(t, match, "the Dockerfile has no %s", pattern)
		return match[1:]
	}
	words := func(instruction string) (list []string) {
		require.NoError(t, json.Unmarshal([]byte(line(instruction + ` (\[.*\])`)[0]), &list))
		return list
	}

	build := line(`RUN (.*go build.*)`)[0]
	require.Equal(t, script(t, inClone, "Build a static binary"), build+"\n")
	inClone.Env = append(inClone.Env, "CGO_ENABLED=1") // The command itself must turn it off.
	inClone.Run(t, build)

	i := image{root: t.TempDir(), env: line(`ENV (\S+)`), entrypoint: words("ENTRYPOINT"), cmd: words("CMD"), healthCheck: words("HEALTHCHECK .* CMD")}
	i.user, _ = strconv.Atoi(line(`USER (\d+):\d+`)[0])
	require.NotZero(t, i.user, "the image runs as root")
	copied := line(`COPY --from=build /src/(\S+) (\S+)`)
	i.add(t, filepath.Join(inClone.Dir, copied[0]), copied[1])
	require.NoError(t, os.RemoveAll(inClone.Dir))
	return i
}

// add moves a file into the image.
func (i image) add(t *testing.T, file, path string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(i.root+path), 0o755))
	require.NoError(t, os.Rename(file, i.root+path))
}

// command runs in the image: as its user, with no privileges, and with only its files and variables.
func (i image) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = "/", i.env
	user := []syscall.SysProcIDMap{{ContainerID: i.user, HostID: 0, Size: 1}} // The tests are root of their sandbox.
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: i.root, Cloneflags: syscall.CLONE_NEWUSER, UidMappings: user, GidMappings: user}
	return cmd
}

func (i image) run(t *testing.T, status int, args ...string) string {
	t.Helper()
	cmd := i.command(t, args...)
	output, err := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%q: %v\n%s", args, err, output)
	return string(output)
}

// makeReadOnly does what the compose file's read_only does.
func (i image) makeReadOnly(t *testing.T) {
	t.Helper()
	require.NoError(t, syscall.Mount(i.root, i.root, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(i.root, syscall.MNT_DETACH)) })
	// In a user namespace, a mount may not lose the last two flags if it has them.
	require.NoError(t, syscall.Mount("", i.root, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY|syscall.MS_NOSUID|syscall.MS_NODEV, ""))
}

func TestTheImageDeliversAndPassesItsHealthCheckWithNoOtherFile(t *testing.T) {
	const token = "a-token-of-enough-length"
	var arrived atomic.Value
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		arrived.Store(string(body))
	}))
	defer webhook.Close()
	redis, certificates := servers.Redis(t), servers.NewCertificates(t)

	i := buildImage(t)
	assertStatic(t, i.root+i.entrypoint[0])
	i.add(t, certificates.CA, "/tls/ca.pem")
	i.add(t, certificates.Cert, "/tls/cert.pem")
	i.add(t, certificates.Key, "/tls/key.pem")
	i.makeReadOnly(t)
	i.env = append(i.env, "DELAYD_REDIS="+redis.URL, "DELAYD_WEBHOOK="+webhook.URL, "DELAYD_ADMIN_TOKEN="+token)
	call := func(args string) string {
		login := []string{"--server=127.0.0.1:7480", "--ca=/tls/ca.pem", "--token=" + token}
		return i.run(t, 0, slices.Concat(i.entrypoint, strings.Fields(args), login)...)
	}

	i.run(t, 1, i.healthCheck...)
	// TLS is on by flags, which the health check can't see.
	serve := i.command(t, slices.Concat(i.entrypoint, i.cmd, []string{"--tls-cert=/tls/cert.pem", "--tls-key=/tls/key.pem"})...)
	node := servers.Watch(t, serve)
	node.Await(t, "listening")
	i.run(t, 0, i.healthCheck...)
	i.run(t, 0, append(i.healthCheck, "--ready")...)

	call("send orders hello --delay 100ms")
	servers.WaitFor(t, "the message", func() bool { return arrived.Load() == "hello" })
	call("schedule put daily --cron @daily --timezone Europe/Berlin --topic reports --body sales")
	assert.Contains(t, call("schedule next daily --after 2090-07-01T12:00:00Z --count 1 --json"), "2090-07-01T22:00:00Z")

	redis.Freeze(t)
	i.run(t, 0, i.healthCheck...)
	assert.Contains(t, i.run(t, 1, append(i.healthCheck, "--ready")...), "redis")
	redis.Thaw(t)

	require.NoError(t, serve.Process.Signal(syscall.SIGTERM))
	node.Wait()
	assert.Zero(t, serve.ProcessState.ExitCode())
}

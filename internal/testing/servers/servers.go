// Package servers starts the real programs that the integration tests run
// against: redis-server, Apache RocketMQ, and the delayd binary.
//
// A RocketMQ broker serves its whole commit log, without authentication, on a
// replication port that listens on every interface whatever its bind address.
// So [Main] runs the tests in a sandbox of Linux namespaces, whose only
// interface is loopback. The test binary is process 1 there, so however it
// ends, the kernel kills every process that it has started.
package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// sandboxVariable names the sandbox's scratch folder, to the process that runs in it.
const sandboxVariable = "INTEGRATION_SANDBOX"

const delaydPackage = "github.com/delayd/delayd/cmd/delayd"

// A sandbox is what the tests of one binary share.
type sandbox struct {
	dir      string
	lastPort atomic.Int32
	delayd   func() (string, error)
	rocketMQ map[Version]func() (*Cluster, error)
}

var current *sandbox //nolint:gochecknoglobals // TestMain has no other way to pass a value to the tests.

// Main runs the tests and benchmarks in the sandbox, and returns the exit status. TestMain
// calls it, with each [Application] that the tests run.
func Main(m *testing.M, applications ...Jars) int {
	status, err := run(m, applications)
	if err != nil {
		fmt.Fprintln(os.Stderr, "integration:", err)
		return 1
	}
	return status
}

func run(m *testing.M, applications []Jars) (int, error) {
	if dir := os.Getenv(sandboxVariable); dir != "" && os.Getpid() == 1 {
		current = newSandbox(dir)
		if err := setUpSandbox(current.memoryDir()); err != nil {
			return 0, err
		}
		return m.Run(), nil
	}

	dir, err := os.MkdirTemp("", "delayd-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	download(applications)
	return rerunInSandbox(dir)
}

// download gets what can't be reached from the sandbox. A failure here is only
// reported: it fails the tests that need what is missing, and no others.
func download(applications []Jars) {
	wanted := append([]Jars{proxyJars(), GRPCClient()}, applications...)
	for _, version := range versions() {
		wanted = append(wanted, version.Jars())
	}
	for _, jars := range wanted {
		if err := jars.fetch(); err != nil {
			fmt.Fprintf(os.Stderr, "integration: can't fetch %s: %v\n", jars.name, err)
		}
	}
	// Listing the binary's packages downloads their modules. Delayd reports any fault in them.
	_ = exec.Command("go", "list", "-deps", delaydPackage).Run()
}

func newSandbox(dir string) *sandbox {
	s := &sandbox{dir: dir, rocketMQ: map[Version]func() (*Cluster, error){}}
	s.delayd = sync.OnceValues(s.buildDelayd)
	for _, version := range versions() {
		s.rocketMQ[version] = sync.OnceValues(func() (*Cluster, error) { return s.startSharedCluster(version) })
	}
	return s
}

func sandboxOf(tb testing.TB) *sandbox {
	tb.Helper()
	if current == nil {
		tb.Fatal("servers start only in the sandbox: call servers.Main from TestMain")
	}
	return current
}

// memoryDir is a file system in memory. A broker refuses sends once its disk is
// 90% full, which says more about the machine than about delayd.
func (s *sandbox) memoryDir() string { return filepath.Join(s.dir, "memory") }

// ports reserves consecutive ports and returns the first. Nothing else shares the
// sandbox's network, and the kernel picks its own ports from 32768 up.
func (s *sandbox) ports(count int32) int {
	const base = 20000
	return base + int(s.lastPort.Add(count)-count)
}

// Delayd returns the path of the delayd binary, which it builds on first use.
func Delayd(tb testing.TB) string {
	tb.Helper()
	path, err := sandboxOf(tb).delayd()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

func (s *sandbox) buildDelayd() (string, error) {
	path := filepath.Join(s.dir, "delayd")
	if output, err := exec.Command("go", "build", "-o", path, delaydPackage).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build delayd: %w\n%s", err, output)
	}
	return path, nil
}

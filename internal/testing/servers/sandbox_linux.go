package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const namespaceAdvice = "the sandbox needs Linux namespaces: allow them to users " +
	"(on Ubuntu, sysctl kernel.apparmor_restrict_unprivileged_userns=0), or run as root; a container needs --privileged"

const freezeSignal, thawSignal = syscall.SIGSTOP, syscall.SIGCONT

// rerunInSandbox runs this program again in new namespaces, and returns its exit status.
func rerunInSandbox(dir string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), sandboxVariable+"="+dir, "TMPDIR="+dir)
	cmd.SysProcAttr = namespaces()

	// The kernel sends Pdeathsig when the thread that started the child ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("%w; %s", err, namespaceAdvice)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = cmd.Process.Signal(received)
		case err := <-exited:
			if status := cmd.ProcessState.ExitCode(); status >= 0 {
				return status, nil
			}
			return 0, err
		}
	}
}

func namespaces() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWUTS,
		Pdeathsig:  syscall.SIGKILL,
	}
	if os.Geteuid() != 0 {
		// Any user may be root of a user namespace, and so make the others.
		attributes.Cloneflags |= unix.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

// setUpSandbox makes the new namespaces fit to run servers in, from inside them.
func setUpSandbox(memoryDir string) error {
	// First, or the mounts below would show outside too.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w; %s", err, namespaceAdvice)
	}
	err := errors.Join(
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		os.Mkdir(memoryDir, 0o700),
		unix.Mount("tmpfs", memoryDir, "tmpfs", 0, "size=4g"),
		unix.Sethostname([]byte("localhost")), // RocketMQ looks its host's name up, and there is no DNS here
		enableLoopback(),
	)
	if err != nil {
		return fmt.Errorf("set up the sandbox: %w; %s", err, namespaceAdvice)
	}
	return nil
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

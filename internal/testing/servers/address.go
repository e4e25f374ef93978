package servers

import "testing"

// ReserveAddr returns a loopback host:port for a server of the test's own. Nothing
// else takes it while that server is down, as could happen to a port that the kernel chose.
func ReserveAddr(tb testing.TB) string {
	tb.Helper()
	return loopback(sandboxOf(tb).ports(1))
}

package servers

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// PeakMiB returns the most memory that the process has had resident at once.
func (p *Process) PeakMiB(tb testing.TB) float64 {
	tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.process.Pid))
	must(tb, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	_, err = fmt.Sscan(peak, &kiB)
	must(tb, err)
	return kiB / 1024
}

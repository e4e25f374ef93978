//go:build integration

package bench_test

import (
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/bench/internal/results"
	"github.com/delayd/delayd/internal/testing/servers"
)

func readFile(t *testing.T, path string) []byte {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return text
}

func find(pattern string, text []byte) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// memoryBytes returns a field of /proc/meminfo.
func memoryBytes(t *testing.T, field string) float64 {
	kiB, err := strconv.ParseFloat(find(field+`: +(\d+)`, readFile(t, "/proc/meminfo")), 64)
	require.NoError(t, err)
	return kiB * 1024
}

// describeRun finds the hardware and the versions.
func describeRun(t *testing.T) results.Run {
	output := func(program string, args ...string) []byte {
		text, _ := exec.Command(program, args...).CombinedOutput() // A part that needs the program will say that it is missing.
		return text
	}
	return results.Run{
		CPU:       find(`model name\s*: (.*)`, readFile(t, "/proc/cpuinfo")),
		Cores:     runtime.NumCPU(),
		MemoryGiB: int(math.Round(memoryBytes(t, "MemTotal") / (1 << 30))),
		Scale:     *scale,
		Versions: map[string]string{
			"delayd":   find(`^([0-9a-f]+)\n`, output("git", "rev-parse", "--short", "HEAD")),
			"Go":       find(`go(.*)`, []byte(runtime.Version())),
			"Redis":    find(`v=(\S+)`, output("redis-server", "--version")),
			"asynq":    find(`hibiken/asynq v(\S+)`, readFile(t, "go.mod")),
			"BullMQ":   find(`"bullmq": "(.*)"`, readFile(t, "bullmq/package.json")),
			"Node.js":  find(`^v(\S+)`, output("node", "--version")),
			"RocketMQ": string(servers.V5 + " and " + servers.V55),
			"Java":     find(`version "(.*?)"`, output("java", "-version")),
		},
	}
}

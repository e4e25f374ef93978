package consumerdelay

import (
	"fmt"
	"math/rand/v2"
	"runtime/pprof"
	"strconv"
	"strings"
)

// callLabel is the profiler's label on the goroutine of a call, and on those that it starts.
const callLabel = "consumerdelay_call"

const maxStackBytes = 16 << 10

func newLabel() string { return strconv.FormatUint(rand.Uint64(), 36) }

// goroutines is the process's goroutine profile, as text. Only that form shows labels.
func goroutines() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder takes every write.
	return profile.String()
}

// stackOf finds a call's goroutines in the profile. Each frame is a line: #, its address, its function and its place.
func stackOf(profile, label string) string {
	var stack strings.Builder
	for entry := range strings.SplitSeq(profile, "\n\n") {
		if !strings.Contains(entry, fmt.Sprintf("%q:%q", callLabel, label)) {
			continue
		}
		for line := range strings.Lines(entry) {
			if frame := strings.Fields(line); strings.HasPrefix(line, "#\t") && len(frame) >= 4 && stack.Len() < maxStackBytes {
				fmt.Fprintf(&stack, "%s\n\t%s\n", frame[2], strings.Join(frame[3:], " "))
			}
		}
		stack.WriteString("\n")
	}
	return strings.TrimSpace(stack.String())
}

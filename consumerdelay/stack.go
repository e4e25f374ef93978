package consumerdelay

import (
	"fmt"
	"math/rand/v2"
	"runtime/pprof"
	"strconv"
	"strings"
)

// callLabel is a pprof label on each handler's goroutine, and so on those that it starts. It lets
// [Consumer.Status] find the stack of a handler that is stuck.
const callLabel = "consumerdelay_call"

const maxStackBytes = 16 << 10

func newLabel() string { return strconv.FormatUint(rand.Uint64(), 36) }

// goroutines is the process's goroutine profile, as text. Only that form shows labels.
func goroutines() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder takes every write.
	return profile.String()
}

// stackOf returns the stacks of the goroutines with the label. In the profile, each frame is a line of
// four fields: #, its address, its function, and its file and line.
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

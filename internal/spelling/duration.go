package spelling

import (
	"fmt"
	"strings"
	"time"
)

// Duration writes a duration as people do, and as [message.ParseDuration]
// reads it: 10m and 7d, not 10m0s and 168h0m0s.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	var text strings.Builder
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			fmt.Fprintf(&text, "%d%s", int64(d/unit.size), unit.name)
			d %= unit.size
		}
	}
	if d != 0 || text.Len() == 0 {
		text.WriteString(d.String())
	}
	return text.String()
}

// Roughly is [Duration], rounded to the precision that a person cares about.
func Roughly(d time.Duration) string {
	switch {
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	default:
		d = d.Round(time.Millisecond)
	}
	return Duration(d)
}

package wire

import (
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/spelling"
)

// Unknown refuses a name that is not among the known ones, and suggests the
// nearest. kind says what the name is: a "field", say.
func Unknown(kind, name string, known []string) error {
	// The name is the caller's text, and may end up on a terminal.
	const maxShownBytes = 64
	name = name[:min(len(name), maxShownBytes)]
	shown := strconv.Quote(name)
	if name != "" && shown[1:len(shown)-1] == name {
		shown = name
	}
	if len(known) == 0 {
		return Invalid(shown, "unknown %s; this call takes none", kind)
	}
	if near := nearest(strings.ToLower(name), known); near != "" {
		return Invalid(shown, "unknown %s; did you mean %s?", kind, near)
	}
	return Invalid(shown, "unknown %s; the known ones are %s", kind, strings.Join(known, ", "))
}

// nearest returns the known name that a typo or two would turn into name, if any.
func nearest(name string, known []string) (near string) {
	best := min(len(name)/2, 2) + 1
	for _, candidate := range known {
		if distance := spelling.Distance(name, candidate); distance < best {
			near, best = candidate, distance
		}
	}
	return near
}

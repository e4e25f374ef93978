package manual_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/integration/internal/manual"
)

func TestShownOutputMayDifferOnlyInWhatVaries(t *testing.T) {
	const printed = "id     a\nstate  scheduled\n\ndue    2031-05-06 07:08:09.010Z (in 29m59s)\n"
	for shown, want := range map[string]bool{
		"id a\nstate scheduled\ndue 2030-01-01 00:00:00.000Z (in 30m)": true,
		"...\nstate sch...\n...":          true,
		"id a\n...\nstate scheduled\n...": true,
		"...\nstate cancelled\n...":       false,
		"id a\nstate scheduled":           false,
		"state scheduled\n...":            false,
		"id ...":                          false,
		"...\nstate scheduled\nid a\n...": false,
		"":                                false,
	} {
		assert.Equal(t, want, manual.Shows(shown, printed), "%q", shown)
	}
}

func TestAnExcerptHasWholeLinesInOrderAndMarksItsGaps(t *testing.T) {
	const source = "func f() {\n\ta := 1\n\n\tb := 2\n\tc := 3\n}\n"
	for snippet, want := range map[string]bool{
		"a := 1\nb := 2":         true,
		"a := 1\n// ...\nc := 3": true,
		"a := 1\nc := 3":         false,
		"c := 3\n// ...\na := 1": false,
		"a := 2":                 false,
		":= 1":                   false,
	} {
		assert.Equal(t, want, manual.IsExcerpt(snippet, source), "%q", snippet)
	}
}

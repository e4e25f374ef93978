package timetext_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/message"
)

func TestMillisecondsAreADecimalNumberThatIsRoundedUp(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "1500": 1500, "1500.2": 1501, "1.8E6": 1_800_000} {
		due, err := timetext.DelayMs(text)
		assert.NoError(t, err, text)
		assert.Equal(t, message.After(time.Duration(want)*time.Millisecond), due, text)
	}
	for _, text := range []string{"", "5s", " 5", "NaN", "Inf", "0x1p4", "1_000", "1-2"} {
		_, err := timetext.DelayMs(text)
		assert.ErrorContains(t, err, "is not a number of milliseconds", text)
	}
	_, err := timetext.DelayMs("1e999")
	assert.ErrorContains(t, err, "100 years")
}

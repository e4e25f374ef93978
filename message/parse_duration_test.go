package message_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

const day = 24 * time.Hour

var durations = map[string]time.Duration{
	"0": 0, "0s": 0, "1ns": 1, "2us": 2000, "2µs": 2000, "2μs": 2000,
	"1500ms": 1500 * time.Millisecond, "1500MS": 1500 * time.Millisecond,
	"90s": 90 * time.Second, "+90S": 90 * time.Second, "1.001s": 1001 * time.Millisecond, ".5s": time.Second / 2,
	"1h30m": 90 * time.Minute, "1H30M": 90 * time.Minute, "1M30S": 90 * time.Second,
	"7d": 7 * day, "7D": 7 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour,
	"36525d": message.MaxDelay, "3155760000000000000ns": message.MaxDelay,
	"PT15M": 15 * time.Minute, "pt15m": 15 * time.Minute, "P1D": day, "P2W": 14 * day, "PT0S": 0,
	"P1DT2H3M4S": day + 2*time.Hour + 3*time.Minute + 4*time.Second,
	"PT0.25S":    time.Second / 4, "PT0,25S": time.Second / 4, "P0Y0M1DT0H0M0S": day,
}

var badDurations = map[string][]string{
	"seconds or milliseconds?": {"90", "1.5", "1798761600"},
	"negative":                 {"-1s", "-PT1S", "-5"},
	"no fixed length":          {"P1M", "p1m", "P1Y", "P1Y2M3D", "P0.5M", "1y", "3mo", "2months"},
	"minutes or months":        {"1M", "6M", "1M2d3h", "1d5M"},
	"more than 100 years": {
		"36526d", "36525d1ns", "36525.1d", "P36525DT1S", "9223372036855ms", "9223372036854775807ns",
		"9223372036854775808ns", "18446744073709551617s", "213504d", strings.Repeat("30000d", 8),
	},
	"is not a duration": {
		"", "+", "s", ".s", "1..5s", "1.2.3s", "1h30", "90 s", " 90s", "90s ", "1e3s", "1x", "1h-5m", "soon", "1:30", "٣s",
		"P", "PT", "P1DT", "P1", "PT1", "P1H", "PT1D", "PT1S1M", "PT1S1S", "PT-1S", "PT1MS", "P1DTT1H", "PD",
	},
}

func TestDurationsAreReadExactly(t *testing.T) {
	for text, want := range durations {
		got, err := message.ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
}

func TestDoubtfulDurationsAreRefusedWithTheCause(t *testing.T) {
	for cause, texts := range badDurations {
		for _, text := range texts {
			_, err := message.ParseDuration(text)
			assert.ErrorContains(t, err, cause, text)
		}
	}
}

func TestParseErrorsQuoteLittleAndNoControlCharacters(t *testing.T) {
	text := "\x1b[2J" + strings.Repeat("x", 1<<20)
	_, durationErr := message.ParseDuration(text)
	_, timeErr := message.ParseTime(text)
	for _, err := range []error{durationErr, timeErr} {
		require.Error(t, err)
		assert.Less(t, len(err.Error()), 250)
		assert.NotContains(t, err.Error(), "\x1b")
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	for _, texts := range badDurations {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := message.ParseDuration(text)
		// Go truncates a fraction of a nanosecond, and each term may have one.
		slack := time.Duration(strings.Count(text, "."))
		if want, goErr := time.ParseDuration(text); goErr == nil && !strings.HasPrefix(text, "-") && want <= message.MaxDelay-slack {
			require.NoError(t, err, "Go reads it")
			require.LessOrEqual(t, (got - want).Abs(), slack)
		}
		if err != nil {
			return
		}
		require.NoError(t, message.After(got).Validate())
		again, err := message.ParseDuration(got.String())
		require.NoError(t, err)
		require.Equal(t, got, again)
	})
}

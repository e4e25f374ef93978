package message_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

var spellingsOfOneInstant = []string{
	"2030-01-02T01:00:00.25Z",
	"2030-01-02t01:00:00.250z",
	"2030-01-02 01:00:00.250000000Z",
	"2030-01-02T09:00:00.25+08:00",
	"2030-01-01 19:30:00.25-05:30",
}

func TestTimesAreReadWithTheirOffset(t *testing.T) {
	want := time.Date(2030, 1, 2, 1, 0, 0, 250e6, time.UTC)
	for _, text := range spellingsOfOneInstant {
		got, err := message.ParseTime(text)
		require.NoError(t, err)
		assert.Equal(t, want, got.UTC(), text)
	}
}

func TestDoubtfulTimesAreRefusedWithTheCause(t *testing.T) {
	for cause, texts := range map[string][]string{
		"no offset": {"2030-01-02T09:00:00", "2030-01-02 09:00:00.123", "2030-01-02 09:00", "2030-01-02"},
		"RFC 3339": {
			"", "tomorrow", "1798761600", "2030-02-30T00:00:00Z", "2030-01-02T24:00:00Z", "01/02/2030 09:00",
			"2030-01-02T09:00:00 08:00", "2030-01-02T09:00:00 CST", "2030-01-02T09:00:00+99:00",
		},
	} {
		for _, text := range texts {
			_, err := message.ParseTime(text)
			assert.ErrorContains(t, err, cause, text)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, text := range spellingsOfOneInstant {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := message.ParseTime(text)
		if want, goErr := time.Parse(time.RFC3339, text); goErr == nil {
			require.NoError(t, err, "Go reads it")
			require.True(t, got.Equal(want))
		}
		if err == nil {
			require.Regexp(t, `([Zz]|[+-]\d\d:\d\d)$`, text, "it must have an offset")
		}
	})
}

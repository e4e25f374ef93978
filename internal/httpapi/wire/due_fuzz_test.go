package wire_test

import (
	"encoding/json"
	"math/big"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/testing/fuzztest"
	"github.com/delayd/delayd/message"
)

// plainNumber has an exponent small enough for exact arithmetic.
var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d{1,2})?$`)

func FuzzDecodeDue(f *testing.F) {
	fields := []string{"delay", "delay_ms", "at", "at_ms"}
	for i := range fields {
		for _, value := range []string{
			`"1h30m"`, `"P1DT0.5S"`, `"2030-01-02 09:00:00.0001+08:00"`, `"1969-12-31T23:59:59Z"`,
			`1500`, `0.25`, `-0`, `9223372036855`, `1e30`, `1798761600`, `1798761600000.5`, `null`,
		} {
			f.Add(uint8(i), value)
		}
	}
	f.Fuzz(func(t *testing.T, pick uint8, value string) {
		field := fields[int(pick)%len(fields)]
		text := []byte(`{"` + field + `":` + value + `}`)
		var due message.Due
		var err error
		fuzztest.RequireBounded(t, len(text), func() { due, _, err = wire.DecodeDue(text) })
		if err != nil {
			require.Less(t, wire.ProblemOf(err).Status, 500)
			require.Less(t, len(err.Error()), 1000, "it must not quote all that was sent")
			return
		}
		require.True(t, json.Valid(text))
		require.NoError(t, due.Validate())

		again, _, err := wire.DecodeDue(wire.AppendDue(nil, due))
		require.NoError(t, err)
		at, isTime := due.Time()
		delay, _ := due.Delay()
		atAgain, _ := again.Time()
		delayAgain, _ := again.Delay()
		require.True(t, at.Equal(atAgain) && delay == delayAgain, "%v came back as %v", due, again)

		if plainNumber.MatchString(value) {
			gotMs := delay.Milliseconds()
			if isTime {
				gotMs = at.UnixMilli()
			}
			// A float64 holds such a number to within a microsecond.
			wantMs, _ := new(big.Rat).SetString(value)
			lateMs, _ := new(big.Rat).Sub(big.NewRat(gotMs, 1), wantMs).Float64()
			require.True(t, -0.001 < lateMs && lateMs <= 1, "%s became %d", value, gotMs)
		}
	})
}

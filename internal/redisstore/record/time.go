package record

import (
	"errors"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// U48Bytes is the size of a stored time or sequence number. They are 48 bits and
	// big-endian, so that they sort as bytes and Lua's floats hold them exactly.
	U48Bytes = 6
	// NeverMs is the score of what has no time: NEVER in core.lua.
	NeverMs = 1 << 48
)

// AppendU48 appends a time or a sequence number.
func AppendU48(b []byte, n int64) []byte {
	return append(b, byte(n>>40), byte(n>>32), byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

// U48 reads the time or sequence number at the start of s.
func U48(s string) int64 {
	return int64(s[0])<<40 | int64(s[1])<<32 | int64(s[2])<<24 | int64(s[3])<<16 | int64(s[4])<<8 | int64(s[5])
}

// TimeOf returns the zero time for [NeverMs].
func TimeOf(ms int64) time.Time {
	if ms >= NeverMs {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// CeilMs rounds up, so that nothing comes early.
func CeilMs(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

// CeilUnixMs rounds up, so that nothing comes early. It returns 0 for the zero time.
func CeilUnixMs(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Add(time.Millisecond - 1).UnixMilli()
}

// DueMs returns a due time, and counts a delay from fromMs.
func DueMs(due message.Due, fromMs int64) int64 {
	if at, ok := due.Time(); ok {
		return CeilUnixMs(at)
	}
	delay, _ := due.Delay()
	return fromMs + CeilMs(delay)
}

// CheckTime refuses a time that a record and RFC 3339 can't both hold.
func CheckTime(field string, t time.Time, required bool) error {
	switch {
	case t.IsZero() && required:
		return errors.New(field + ": it is missing")
	case !t.IsZero() && (t.Unix() < 0 || t.UTC().Year() > 9999):
		return errors.New(field + ": it is not in the years 1970 to 9999")
	}
	return nil
}

// Package fuzztest has what the fuzz targets share.
package fuzztest

import (
	"runtime/metrics"
	"testing"
)

// RequireBounded fails the test if parse allocates out of proportion to its
// input, as a parser does that believes a length which it has only been told.
func RequireBounded(tb testing.TB, inputBytes int, parse func()) {
	tb.Helper()
	// The slack is for buffers of a fixed size, and for other goroutines.
	const slackBytes, perInputByte = 4 << 20, 512
	before := allocatedBytes()
	parse()
	if used := allocatedBytes() - before; used > slackBytes+perInputByte*inputBytes {
		tb.Fatalf("parsing %d bytes allocated %d", inputBytes, used)
	}
}

func allocatedBytes() int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

package record

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

func testCompressor(tb testing.TB) Compressor {
	c, err := NewCompressor()
	require.NoError(tb, err)
	return c
}

// Another release may compress to other bytes, but must read these.
func TestCompressedBodiesOfFormat1AreRead(t *testing.T) {
	unhex := func(text string) []byte {
		b, err := hex.DecodeString(text)
		require.NoError(t, err)
		return b
	}
	var inline, apart Record
	require.NoError(t, inline.decodeFields(unhex("82013de8072430313233343536373839"+strings.Repeat("fe0a00", 15)+"760a00")))
	assert.Equal(t, strings.Repeat("0123456789", 100), string(inline.Body))
	require.NoError(t, apart.decodeFields(unhex("4091e193a8dda7a5cb0f480188018827")))
	assert.Equal(t, strings.Repeat("0123456789", 500), string(testCompressor(t).DecodeBody(&apart, unhex("28b52ffd608812950000503031323334353637383901540a03307bd3"))))
}

func TestABodyCannotGrowPastItsLimit(t *testing.T) {
	c, large := testCompressor(t), make([]byte, message.MaxBodyBytes+1)
	assert.Nil(t, decompressInline(snappy.Encode(nil, large[:maxInlineBodyBytes+1])))
	r, stored := &Record{Digest: xxhash.Sum64(large)}, c.encoder.EncodeAll(large, nil)
	for _, r.uncompressedBytes = range []uint64{5000, message.MaxBodyBytes + 1, 1 << 63} {
		assert.Nil(t, c.DecodeBody(r, stored), "recorded as %d bytes", r.uncompressedBytes)
	}
}

func FuzzDecompress(f *testing.F) {
	c, body := testCompressor(f), bytes.Repeat([]byte("0123456789"), 500)
	f.Add(compressInline(body[:1000]))
	f.Add(c.encoder.EncodeAll(body, nil))
	r := &Record{Digest: xxhash.Sum64(body), uncompressedBytes: uint64(len(body))}
	f.Fuzz(func(t *testing.T, stored []byte) {
		assert.LessOrEqual(t, len(decompressInline(stored)), maxInlineBodyBytes)
		if unpacked := c.DecodeBody(r, stored); unpacked != nil {
			assert.Equal(t, body, unpacked)
		}
	})
}

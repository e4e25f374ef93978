package record

import (
	"bytes"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/delayd/delayd/message"
)

const (
	// Below this size, JSON compresses too little to fit a smaller size class of Redis's allocator.
	minCompressedBodyBytes = 768
	// zstdCoders is how many Zstandard encoders and decoders a node has. Each pair keeps about 1 MiB.
	zstdCoders      = 4
	zstdWindowBytes = 128 << 10
)

// Compressor compresses bodies. One that is in its record gets Snappy, which is quick to undo
// while a backlog drains. One that is stored apart gets Zstandard, which is slower and saves far
// more. docs/contributing/benchmarks.md has the measurements.
//
// It is safe for concurrent use, has no goroutines, and needs no closing.
type Compressor struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

// NewCompressor returns a compressor, of which a store needs one.
func NewCompressor() (Compressor, error) {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(zstdWindowBytes),
		zstd.WithEncoderConcurrency(zstdCoders), zstd.WithLowerEncoderMem(true),
		zstd.WithEncoderCRC(false), // The record has a digest.
	)
	if err != nil {
		return Compressor{}, fmt.Errorf("making the compressor: %w", err)
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(zstdCoders), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return Compressor{}, fmt.Errorf("making the decompressor: %w", err)
	}
	return Compressor{encoder, decoder}, nil
}

// Encode compresses a new record's body, and returns the encoded record, the body if it is to be
// stored apart, and the size of both before compression. Neither shares the body's memory, since
// they may wait to be sent after a caller has given up.
func (c Compressor) Encode(r *Record) (encoded, bodyApart []byte, sizeBytes int) {
	if r.BodyApart {
		bodyApart, r.uncompressedBytes = c.compressApart(r.Body)
		sizeBytes = len(r.Body)
	} else {
		r.compressed = compressInline(r.Body)
	}
	if r.compressed != nil {
		sizeBytes = len(r.Body) - len(r.compressed)
	}
	encoded = r.Encode()
	return encoded, bodyApart, sizeBytes + len(encoded)
}

// savesEnough reports whether compression saved an eighth, the least step between the allocator's sizes.
func savesEnough(compressed, body []byte) bool { return len(compressed) <= len(body)-len(body)/8 }

// compressInline returns nil if compression doesn't save enough.
func compressInline(body []byte) []byte {
	if len(body) < minCompressedBodyBytes {
		return nil
	}
	const roomToGrow = 16
	var scratch [maxInlineBodyBytes + roomToGrow]byte
	if compressed := snappy.Encode(scratch[:], body); savesEnough(compressed, body) {
		return bytes.Clone(compressed)
	}
	return nil
}

// compressApart returns a plain copy, and no size, if compression doesn't save enough.
func (c Compressor) compressApart(body []byte) (stored []byte, uncompressedBytes uint64) {
	// Left to grow, the buffer would make four times the body's size in garbage.
	stored = c.encoder.EncodeAll(body, make([]byte, 0, c.encoder.MaxEncodedSize(len(body))))
	if savesEnough(stored, body) {
		return stored, uint64(len(body))
	}
	return append(stored[:0], body...), 0
}

// decompressInline returns nil for what is corrupt, and the record then fails its checksum.
func decompressInline(compressed []byte) []byte {
	if size, err := snappy.DecodedLen(compressed); err != nil || size > maxInlineBodyBytes {
		return nil
	}
	body, err := snappy.Decode(nil, compressed)
	if err != nil {
		return nil
	}
	return body
}

// DecodeBody returns the body that was stored apart from a record, or nil if what
// was stored is corrupt or is another message's.
func (c Compressor) DecodeBody(r *Record, stored []byte) (body []byte) {
	if r.uncompressedBytes > message.MaxBodyBytes {
		return nil
	}
	body = stored
	if r.uncompressedBytes > 0 {
		// The decoder stops at the buffer's capacity, and takes a slower path without this much to spare.
		const spareBytes = 16
		var err error
		if body, err = c.decoder.DecodeAll(stored, make([]byte, 0, r.uncompressedBytes+spareBytes)); err != nil {
			return nil
		}
	}
	if xxhash.Sum64(body) != r.Digest {
		return nil
	}
	return body
}

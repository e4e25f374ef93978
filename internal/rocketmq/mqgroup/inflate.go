package mqgroup

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxInflatedBytes bounds a body that was stored compressed.
const MaxInflatedBytes = 64 << 20

// Three bits of the system flag name the compression. Any other value means zlib.
const codecBits, codecLZ4, codecZstandard = 7 << 8, 1 << 8, 2 << 8

// maxZstandardWindowBytes is what the highest level of compression asks for.
const maxZstandardWindowBytes = 128 << 20

// zstandardReaders are kept because each allocates its window, which is 2 MiB by Java's default.
var zstandardReaders = sync.Pool{New: func() any {
	reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstandardWindowBytes)) // The options are valid.
	return reader
}}

// inflate replaces a compressed body with the producer's own.
func inflate(m *primitive.MessageExt) (err error) {
	if m.SysFlag&primitive.FlagCompressed == 0 {
		return nil
	}
	var reader io.Reader = bytes.NewReader(m.Body)
	switch m.SysFlag & codecBits {
	case codecLZ4:
		reader = lz4.NewReader(reader)
	case codecZstandard:
		pooled, _ := zstandardReaders.Get().(*zstd.Decoder)
		defer zstandardReaders.Put(pooled)
		reader, err = pooled, pooled.Reset(reader)
	default:
		reader, err = zlib.NewReader(reader)
	}
	if err == nil {
		m.Body, err = io.ReadAll(io.LimitReader(reader, MaxInflatedBytes+1))
	}
	switch {
	case err != nil:
		return fmt.Errorf("its body can't be inflated: %w", err)
	case len(m.Body) > MaxInflatedBytes:
		return fmt.Errorf("its body inflates to more than the limit of %d bytes", MaxInflatedBytes)
	}
	if codec := m.SysFlag & codecBits; codec == codecLZ4 || codec == codecZstandard {
		// rocketmq-client-go leaves these two to the handler, which may look at the flag and inflate them again.
		m.SysFlag &^= primitive.FlagCompressed | codecBits
	}
	return nil
}

package protocol

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The bits of a message's system flag.
const (
	SysFlagCompressed  = 1 << 0
	SysFlagTransaction = 1 << 2 // the first half of a transaction, or its rollback
	sysFlagBornHostV6  = 1 << 4
	sysFlagStoreHostV6 = 1 << 5
	// Three bits name the compression. Any value but these two means zlib.
	compressionBits, compressionLZ4, compressionZstd = 7 << 8, 1 << 8, 2 << 8
)

const (
	// MaxInflatedBytes bounds a compressed body once it is inflated.
	MaxInflatedBytes = 64 << 20
	// compressFromBytes is where RocketMQ's own clients start to compress.
	compressFromBytes = 4 << 10
	// maxZstdWindowBytes is what the highest level of compression asks for.
	maxZstdWindowBytes = 128 << 20
)

// zlibWriters are pooled because each allocates nearly a megabyte. They are not the standard
// library's, which takes 30 ms to find that a random mebibyte doesn't shrink.
var zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// zlibReaders are pooled because each allocates 40 KiB, ten times the smallest compressed body.
// The pool has no New, since a reader can't be made without a stream to read.
var zlibReaders sync.Pool

type zlibReader interface {
	io.Reader
	zlib.Resetter
}

// zstdReaders are pooled because each allocates its window, which is 2 MiB by Java's default.
var zstdReaders = sync.Pool{New: func() any {
	reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes)) // The options are valid.
	return reader
}}

// Compress returns the body to put in a single [Send], and the system flag that describes it.
// A body that is small, or that doesn't shrink, is returned as it is.
func Compress(body []byte) ([]byte, int32) {
	if len(body) < compressFromBytes {
		return body, 0
	}
	writer, _ := zlibWriters.Get().(*zlib.Writer)
	defer zlibWriters.Put(writer)
	var packed bytes.Buffer
	writer.Reset(&packed)
	if _, err := writer.Write(body); err != nil || writer.Close() != nil || packed.Len() >= len(body) {
		return body, 0
	}
	return packed.Bytes(), SysFlagCompressed
}

// Inflate undoes the compression that the system flag names, if any, within [MaxInflatedBytes].
func Inflate(body []byte, sysFlag int32) ([]byte, error) {
	return InflateAtMost(body, sysFlag, MaxInflatedBytes)
}

// InflateAtMost is [Inflate] with a limit of the caller's own.
func InflateAtMost(body []byte, sysFlag int32, maxBytes int) (plain []byte, err error) {
	if sysFlag&SysFlagCompressed == 0 {
		return body, nil
	}
	var reader io.Reader = bytes.NewReader(body)
	switch sysFlag & compressionBits {
	case compressionLZ4:
		reader = lz4.NewReader(reader)
	case compressionZstd:
		pooled, _ := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(pooled)
		reader, err = pooled, pooled.Reset(reader)
	default:
		if pooled, ok := zlibReaders.Get().(zlibReader); ok {
			reader, err = pooled, pooled.Reset(reader, nil)
		} else {
			reader, err = zlib.NewReader(reader)
		}
		if err == nil {
			defer zlibReaders.Put(reader)
		}
	}
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(reader, int64(maxBytes)+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("its body can't be inflated: %w", err)
	case len(plain) > maxBytes:
		return nil, fmt.Errorf("its body inflates to more than the limit of %d bytes", maxBytes)
	}
	return plain, nil
}

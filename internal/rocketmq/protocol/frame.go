// Package protocol encodes and decodes RocketMQ's remoting protocol: frames, sends and batches,
// stored records, properties, compression, routes and the requests of consumer groups.
//
// It opens no connection, and knows nothing of delayd's own messages. The client (remoting), the
// accept loop (server) and the broker in memory (devbroker) all use it.
package protocol

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strconv"
)

// The bits of a frame's flag.
const (
	FlagResponse = 1 << iota
	FlagOneWay
)

// The limits on what is read. The first is a default broker's.
const (
	MaxFrameBytes  = 16 << 20
	MaxHeaderBytes = 256 << 10
)

// The encodings of a header. Frames are written in JSON, which every server understands, but a 5.x
// server can be set to answer in binary.
const (
	codecJSON   = 0
	codecBinary = 1
)

// version goes in every frame. It is RocketMQ's number for release 4.5.2, whose requests these are.
const version = 317

// ErrBadFrame is the cause of every failure to read a frame that is the sender's fault.
var ErrBadFrame = errors.New("not a frame of RocketMQ's remoting protocol")

// A Frame is a request or a response. On the wire it is, in big-endian order:
// the length of the rest in four bytes, the header's codec in one, the
// header's length in three, the header, and the body.
type Frame struct {
	Code   int    `json:"code"`
	Opaque int32  `json:"opaque"` // pairs a response with its request
	Flag   int    `json:"flag"`
	Remark string `json:"remark,omitempty"`
	Fields Fields `json:"extFields,omitempty"`

	Body []byte `json:"-"`
	// Tail is written after Body, as more of it, so that pieces needn't be copied into one slice.
	Tail net.Buffers `json:"-"`
}

// Fields are a frame's named arguments or results.
type Fields map[string]string

// Decimal writes a number as a field's value.
func Decimal[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// Number is the named field's value. One that is absent or no number counts as zero.
func (f Fields) Number(name string) int64 {
	n, _ := strconv.ParseInt(f[name], 10, 64)
	return n
}

// ReadFrame reads one frame.
func ReadFrame(r io.Reader) (*Frame, error) {
	raw, err := ReadRawFrame(r)
	if err != nil {
		return nil, err
	}
	return raw.Decode()
}

// Write writes the frame, without copying its body.
func (f *Frame) Write(w io.Writer) error {
	pieces := net.Buffers{f.appendHead(make([]byte, 0, 512), version)}
	if len(f.Body) > 0 { // On a net.Pipe, even an empty write waits for a reader.
		pieces = append(pieces, f.Body)
	}
	pieces = append(pieces, f.Tail...)
	_, err := pieces.WriteTo(w)
	return err
}

// Append appends the frame to buf, so that many frames can go in one write.
func (f *Frame) Append(buf []byte) []byte {
	buf = append(f.appendHead(buf, version), f.Body...)
	for _, piece := range f.Tail {
		buf = append(buf, piece...)
	}
	return buf
}

// appendHead appends all that comes before the body.
func (f *Frame) appendHead(buf []byte, version int) []byte {
	start := len(buf)
	buf = f.appendJSONHeader(append(buf, make([]byte, PrefixBytes)...), version)
	headerSize := len(buf) - start - PrefixBytes
	size := 4 + headerSize + len(f.Body)
	for _, piece := range f.Tail {
		size += len(piece)
	}
	binary.BigEndian.PutUint32(buf[start:], uint32(size))
	binary.BigEndian.PutUint32(buf[start+4:], uint32(headerSize))
	return buf
}

// Package protocol encodes and decodes RocketMQ's remoting protocol: frames, sends and batches,
// stored records, properties, compression, routes and the requests of consumer groups.
//
// It opens no connection, and knows nothing of delayd's own messages. The client (remoting), the
// accept loop (server) and the broker in memory (devbroker) all use it.
package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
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

// version goes in every frame. It is RocketMQ's number for release 4.5.1, whose requests these are.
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
	var prefix [8]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(prefix[:])) - 4
	codec, headerSize := prefix[4], int64(binary.BigEndian.Uint32(prefix[4:])&0xffffff)
	switch {
	case size+int64(len(prefix)) > MaxFrameBytes:
		return nil, fmt.Errorf("%w: it is longer than %d bytes", ErrBadFrame, MaxFrameBytes)
	case codec != codecJSON && codec != codecBinary:
		return nil, fmt.Errorf("%w: its header has the unknown codec %d", ErrBadFrame, codec)
	case headerSize > min(size, MaxHeaderBytes):
		return nil, fmt.Errorf("%w: its header is longer than itself or than %d bytes", ErrBadFrame, MaxHeaderBytes)
	}

	// Past a full pull's size, the buffer grows as bytes arrive, so a false length costs little.
	buffer := bytes.NewBuffer(make([]byte, 0, min(size, 256<<10)+bytes.MinRead))
	_, err := buffer.ReadFrom(io.LimitReader(r, size))
	if err != nil {
		return nil, err
	}
	data := buffer.Bytes()
	if int64(len(data)) < size {
		return nil, io.ErrUnexpectedEOF
	}
	f := &Frame{Body: data[headerSize:]}
	if codec == codecJSON {
		err = json.Unmarshal(data[:headerSize], f)
	} else {
		err = f.decodeBinaryHeader(data[:headerSize])
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFrame, err)
	}
	return f, nil
}

// Write writes the frame, without copying its body.
func (f *Frame) Write(w io.Writer) error {
	header, err := json.Marshal(struct {
		*Frame
		Language string `json:"language"`
		Version  int    `json:"version"`
	}{f, "GO", version})
	if err != nil {
		return err
	}
	size := 4 + len(header) + len(f.Body)
	for _, piece := range f.Tail {
		size += len(piece)
	}
	prefix := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(size)), uint32(len(header)))
	pieces := net.Buffers{prefix, header}
	if len(f.Body) > 0 { // On a net.Pipe, even an empty write waits for a reader.
		pieces = append(pieces, f.Body)
	}
	pieces = append(pieces, f.Tail...)
	_, err = pieces.WriteTo(w)
	return err
}

// decodeBinaryHeader reads this, in the notation of [Record]:
//
//	code:2 language:1 version:2 opaque:4 flag:4 remark:4+ fields:4+
//
// Each field is name:2+ value:4+.
func (f *Frame) decodeBinaryHeader(header []byte) error {
	c := cursor{rest: header}
	f.Code = int(c.number(2))
	c.take(3) // the language and the version
	f.Opaque, f.Flag, f.Remark = int32(c.number(4)), int(c.number(4)), string(c.sized(4))
	c.rest, f.Fields = c.sized(4), Fields{}
	for len(c.rest) > 0 {
		name := string(c.sized(2))
		f.Fields[name] = string(c.sized(4))
	}
	if c.short {
		return errors.New("its header is cut short")
	}
	return nil
}

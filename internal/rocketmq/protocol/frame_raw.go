package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// PrefixBytes is the size of what comes before a frame's header: two lengths and the codec.
const PrefixBytes = 8

// A RawFrame is a frame's bytes as they are on the wire, whose prefix [FrameSize] has accepted.
// A proxy passes these on, since a [Frame] drops the sender's version, on which servers act.
type RawFrame []byte

// An Envelope is the part of a header that pairs and routes frames.
type Envelope struct {
	Code   int
	Opaque int32
	Flag   int
	// Version is the sender's release, as its position in RocketMQ's MQVersion.java.
	Version int
}

// IsResponse reports whether the frame answers a request.
func (e Envelope) IsResponse() bool { return e.Flag&FlagResponse != 0 }

// WantsResponse reports whether the frame is a request whose sender waits for an answer.
func (e Envelope) WantsResponse() bool { return e.Flag&(FlagResponse|FlagOneWay) == 0 }

// FrameSize checks a frame's first [PrefixBytes], and returns the size of the whole frame.
func FrameSize(prefix []byte) (int, error) {
	size := 4 + int64(binary.BigEndian.Uint32(prefix))
	switch codec := prefix[4]; {
	case size > MaxFrameBytes:
		return 0, fmt.Errorf("%w: it is longer than %d bytes", ErrBadFrame, MaxFrameBytes)
	case codec != codecJSON && codec != codecBinary:
		return 0, fmt.Errorf("%w: its header has the unknown codec %d", ErrBadFrame, codec)
	case RawFrame(prefix).headerSize() > min(int(size)-PrefixBytes, MaxHeaderBytes):
		return 0, fmt.Errorf("%w: its header is longer than itself or than %d bytes", ErrBadFrame, MaxHeaderBytes)
	}
	return int(size), nil
}

// ReadRawFrame reads one frame, and leaves it undecoded.
func ReadRawFrame(r io.Reader) (RawFrame, error) {
	var prefix [PrefixBytes]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	size, err := FrameSize(prefix[:])
	if err != nil {
		return nil, err
	}
	// Past a full pull's size, the buffer grows as bytes arrive, so a false length costs little.
	buffer := bytes.NewBuffer(append(make([]byte, 0, min(size, 256<<10)+bytes.MinRead), prefix[:]...))
	if _, err := buffer.ReadFrom(io.LimitReader(r, int64(size-PrefixBytes))); err != nil {
		return nil, err
	}
	if buffer.Len() < size {
		return nil, io.ErrUnexpectedEOF
	}
	return buffer.Bytes(), nil
}

// CutFrame splits off the first of several whole frames.
func CutFrame(frames []byte) (first RawFrame, rest []byte) {
	size := 4 + binary.BigEndian.Uint32(frames)
	return frames[:size:size], frames[size:]
}

func (r RawFrame) headerSize() int { return int(binary.BigEndian.Uint32(r[4:]) & 0xffffff) }

func (r RawFrame) bodyStart() int { return min(PrefixBytes+r.headerSize(), len(r)) }

// Header returns the encoded header. If r is only the start of a frame, it may be cut short.
func (r RawFrame) Header() []byte { return r[PrefixBytes:r.bodyStart()] }

// Body returns the body.
func (r RawFrame) Body() []byte { return r[r.bodyStart():] }

// WithBody returns a copy that has the same header, and another body.
func (r RawFrame) WithBody(body []byte) RawFrame {
	changed := slices.Concat(r[:r.bodyStart()], body)
	binary.BigEndian.PutUint32(changed, uint32(len(changed)-4))
	return changed
}

// Envelope skims the header, and allocates nothing. What it can't read stays zero.
func (r RawFrame) Envelope() Envelope {
	if r[4] == codecBinary {
		return (&cursor{rest: r.Header()}).envelope()
	}
	return skimJSONHeader(r.Header())
}

// Decode reads the whole header. The result's Body is part of r.
func (r RawFrame) Decode() (*Frame, error) {
	f := &Frame{Body: r.Body()}
	decode := f.decodeJSONHeader
	if r[4] == codecBinary {
		decode = f.decodeBinaryHeader
	}
	if err := decode(r.Header()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFrame, err)
	}
	return f, nil
}

// Reencode returns the frame with a header that has only what [RawFrame.Decode] reads, and the
// sender's version. A proxy that decides by the header must pass this on, since a server's JSON parser
// is more lenient: it would take a member "Code" for the code.
func (r RawFrame) Reencode() (RawFrame, error) {
	f, err := r.Decode()
	if err != nil {
		return nil, err
	}
	return append(f.appendHead(nil, r.Envelope().Version), f.Body...), nil
}

package protocol

import "encoding/binary"

// A cursor reads big-endian fields. A read past the end gives zero and sets short, so a decoder
// need check only once, after its last read.
type cursor struct {
	rest  []byte
	short bool
}

// take returns the next bytes. The slice has no spare capacity, so an append can't reach the rest.
func (c *cursor) take(size int) []byte {
	if size < 0 || size > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:size:size]
	c.rest = c.rest[size:]
	return taken
}

// number reads an integer of up to 8 bytes.
func (c *cursor) number(size int) (n int64) {
	for _, b := range c.take(size) {
		n = n<<8 | int64(b)
	}
	return n
}

// sized reads a length, itself of lengthSize bytes, and then that many bytes.
func (c *cursor) sized(lengthSize int) []byte { return c.take(int(c.number(lengthSize))) }

func append32[N int | int32 | uint32](buf []byte, n N) []byte {
	return binary.BigEndian.AppendUint32(buf, uint32(n))
}

func append64(buf []byte, n int64) []byte { return binary.BigEndian.AppendUint64(buf, uint64(n)) }

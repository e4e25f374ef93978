package protocol

// Cursor reads big-endian fields. It reads nothing past the end, and remembers that it was asked to.
type Cursor struct {
	Rest  []byte
	Short bool
}

// Take returns the next bytes, with no room to append to them in place.
func (c *Cursor) Take(size int) []byte {
	if size < 0 || size > len(c.Rest) {
		c.Rest, c.Short = nil, true
		return nil
	}
	taken := c.Rest[:size:size]
	c.Rest = c.Rest[size:]
	return taken
}

// Number reads one of up to 8 bytes.
func (c *Cursor) Number(size int) (n int64) {
	for _, b := range c.Take(size) {
		n = n<<8 | int64(b)
	}
	return n
}

// Text reads a length of that size, and then so many bytes.
func (c *Cursor) Text(lengthSize int) []byte {
	return c.Take(int(c.Number(lengthSize)))
}

package remoting

import "errors"

// decodeBinaryHeader reads this, in which a text follows its length:
//
//	code:2 language:1 version:2 opaque:4 flag:4 remark:4+ fields:4+
//
// Each field is name:2+ value:4+.
func (f *Frame) decodeBinaryHeader(header []byte) error {
	c := cursor{rest: header}
	f.Code = c.number(2)
	c.take(3)
	f.Opaque, f.Flag, f.Remark = int32(c.number(4)), c.number(4), string(c.text(4))
	c.rest, f.Fields = c.text(4), Fields{}
	for len(c.rest) > 0 {
		name := string(c.text(2))
		f.Fields[name] = string(c.text(4))
	}
	if c.short {
		return errors.New("its header is cut short")
	}
	return nil
}

// cursor reads nothing past the end, and remembers that it was asked to.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(size int) []byte {
	if size < 0 || size > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

func (c *cursor) number(size int) (n int) {
	for _, b := range c.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

func (c *cursor) text(lengthSize int) []byte {
	return c.take(c.number(lengthSize))
}

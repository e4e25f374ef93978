package protocol

import "errors"

// decodeBinaryHeader reads this, in which a text follows its length:
//
//	code:2 language:1 version:2 opaque:4 flag:4 remark:4+ fields:4+
//
// Each field is name:2+ value:4+.
func (f *Frame) decodeBinaryHeader(header []byte) error {
	c := Cursor{Rest: header}
	f.Code = int(c.Number(2))
	c.Take(3)
	f.Opaque, f.Flag, f.Remark = int32(c.Number(4)), int(c.Number(4)), string(c.Text(4))
	c.Rest, f.Fields = c.Text(4), Fields{}
	for len(c.Rest) > 0 {
		name := string(c.Text(2))
		f.Fields[name] = string(c.Text(4))
	}
	if c.Short {
		return errors.New("its header is cut short")
	}
	return nil
}

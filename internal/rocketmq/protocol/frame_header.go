package protocol

import (
	"errors"
	"maps"
	"slices"
	"strconv"
)

// JSON headers are read and written by hand, since every message has one in each direction, and
// encoding/json would cost more than all the rest of a send.

// setMember reads the value of a JSON header's member, and keeps it if it is the envelope's.
func (e *Envelope) setMember(name []byte, s *scanner) {
	switch string(name) {
	case "code":
		e.Code = int(s.integer())
	case "opaque":
		e.Opaque = s.integer()
	case "flag":
		e.Flag = int(s.integer())
	case "version":
		e.Version = int(s.integer())
	default:
		s.value()
	}
}

func skimJSONHeader(header []byte) (e Envelope) {
	s := scanner{data: header}
	s.members(func(name []byte) { e.setMember(name, &s) })
	return e
}

// decodeJSONHeader takes a field that is a bare number or boolean as its text, as a broker does.
// The C++ client writes such fields.
func (f *Frame) decodeJSONHeader(header []byte) error {
	var e Envelope
	s := scanner{data: header}
	s.members(func(name []byte) {
		switch {
		case s.skipNull():
		case string(name) == "remark":
			f.Remark = s.text()
		case string(name) == "extFields":
			f.Fields = make(Fields, 16) // A send has about that many.
			s.members(func(name []byte) {
				if !s.skipNull() {
					f.Fields[s.unescape(name)] = s.text()
				}
			})
		default:
			e.setMember(name, &s)
		}
	})
	if !s.finished() {
		return errors.New("its header is not the JSON of one")
	}
	f.Code, f.Opaque, f.Flag = e.Code, e.Opaque, e.Flag
	return nil
}

func (f *Frame) appendJSONHeader(buf []byte, version int) []byte {
	buf = strconv.AppendInt(append(buf, `{"code":`...), int64(f.Code), 10)
	buf = strconv.AppendInt(append(buf, `,"opaque":`...), int64(f.Opaque), 10)
	buf = strconv.AppendInt(append(buf, `,"flag":`...), int64(f.Flag), 10)
	if f.Remark != "" {
		buf = appendQuoted(append(buf, `,"remark":`...), f.Remark)
	}
	if len(f.Fields) > 0 {
		buf = append(buf, `,"extFields":{`...)
		names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(f.Fields))
		slices.Sort(names)
		for _, name := range names {
			buf = append(appendQuoted(buf, name), ':')
			buf = append(appendQuoted(buf, f.Fields[name]), ',')
		}
		buf[len(buf)-1] = '}'
	}
	buf = strconv.AppendInt(append(buf, `,"language":"GO","version":`...), int64(version), 10)
	return append(buf, '}')
}

// envelope reads the start of a binary header, which is this in the notation of [Record]:
//
//	code:2 language:1 version:2 opaque:4 flag:4
func (c *cursor) envelope() (e Envelope) {
	e.Code = int(c.number(2))
	c.take(1)
	e.Version, e.Opaque, e.Flag = int(c.number(2)), int32(c.number(4)), int(c.number(4))
	return e
}

// decodeBinaryHeader reads the envelope, and then remark:4+ fields:4+. Each field is name:2+ value:4+.
func (f *Frame) decodeBinaryHeader(header []byte) error {
	c := cursor{rest: header}
	e := c.envelope()
	f.Code, f.Opaque, f.Flag, f.Remark = e.Code, e.Opaque, e.Flag, string(c.sized(4))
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

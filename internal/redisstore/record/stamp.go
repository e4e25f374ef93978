package record

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"
)

// Stamp says when something was asked of a message. A relay may read a request late, or twice, and
// uses stamps to tell whether the message has been changed by a later one.
type Stamp struct {
	// Ms is in Unix milliseconds: by the broker's clock if Relayed is set, and otherwise by Redis's.
	Ms      int64
	Relayed bool
	// Position is a relayed request's place in the broker's log, which orders those of one millisecond.
	Position int64
}

// Compare orders two relayed stamps.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Ms, other.Ms), cmp.Compare(s.Position, other.Position))
}

// appendStamps writes a record's Position and Changed.
func (r *Record) appendStamps(b []byte) []byte {
	b = appendNumber(appendNumber(b, fieldPosition, r.Position), fieldChangedMs, r.Changed.Ms)
	if r.Changed.Relayed { // The field's presence says so, so even a zero is written.
		b = protowire.AppendVarint(protowire.AppendTag(b, fieldChangedPosition, protowire.VarintType), uint64(r.Changed.Position))
	}
	return b
}

func (r *Record) setStampNumber(field protowire.Number, value uint64) (known bool) {
	switch field {
	case fieldPosition:
		r.Position = int64(value)
	case fieldChangedMs:
		r.Changed.Ms = int64(value)
	case fieldChangedPosition:
		r.Changed.Position, r.Changed.Relayed = int64(value), true
	default:
		return false
	}
	return true
}

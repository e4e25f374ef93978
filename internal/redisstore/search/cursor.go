package search

import (
	"encoding/base64"
	"strings"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// purpose is why a query's messages are paged through. A cursor serves only the purpose that made it.
type purpose uint8

const (
	toList purpose = iota
	toCount
	toCancel
)

// group is where in Redis a live message is. Pages go through the groups in turn.
//
// A message's position in its group is text that sorts as bytes: its member if it is claimed,
// its entry if it is held, and else its due time and its member. It ends in a ref, so it is unique.
type group uint8

const (
	groupClaimed group = iota
	groupHeld
	// groupByTime is the due sets and the dead sets.
	groupByTime
	groupCount
)

// groups returns the order of the groups. A cancel races the clock, so it starts with
// what is about to be sent, and goes on to where a message that beat it has gone.
func (p purpose) groups() [groupCount]group {
	if p == toCancel {
		return [...]group{groupByTime, groupHeld, groupClaimed}
	}
	return [...]group{groupClaimed, groupHeld, groupByTime}
}

// cursor encodes an index into the purpose's groups, and a position in that group.
// It holds whether or not a message is still there.
func (p purpose) cursor(step int, position string) string {
	return base64.RawURLEncoding.EncodeToString(append([]byte{byte(p)*byte(groupCount) + byte(step)}, position...))
}

func (p purpose) parseCursor(cursor string) (step int, position string, err error) {
	if cursor == "" {
		return 0, "", nil
	}
	if b, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(b) > 0 && b[0]/byte(groupCount) == byte(p) {
		step, position = int(b[0]%byte(groupCount)), string(b[1:])
		if p.groups()[step] != groupByTime || position == "" || len(position) > record.U48Bytes+record.MemberPrefixBytes {
			return step, position, nil
		}
	}
	return 0, "", &message.InvalidError{
		Field: "cursor", Detail: "it is not one that this call gave; pass next_cursor unchanged, or leave it out to start again",
	}
}

func (g group) memberAt(position string) record.Member {
	switch g {
	case groupHeld:
		return record.HeldMember(position)
	case groupByTime:
		return record.Member(position[record.U48Bytes:])
	default:
		return record.Member(position)
	}
}

// after returns a position just past the given one, for a cursor. It is the same for a plain
// ref and a qualified one. Otherwise a caller could read in it that another topic has its id.
func (g group) after(position string) string {
	ref := g.memberAt(position).Ref()
	id, orderKey := ref.Split()
	return strings.TrimSuffix(position, string(ref)) + string(record.QualifiedRef(id, orderKey, "\xff"))
}

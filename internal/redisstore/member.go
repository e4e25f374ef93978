package redisstore

import (
	"math/bits"
	"strings"
)

// ref is a message's field in the hash of records. A plain one is its id, then a
// zero byte and its order key if it has one. If another topic's message has that
// ref, it takes a qualified one: the id, the order key and the topic, with a zero
// byte between them. None of the three can hold a control character.
type ref string

func newRef(id, orderKey string) ref {
	if orderKey == "" {
		return ref(id)
	}
	return ref(id + "\x00" + orderKey)
}

func qualifiedRef(id, orderKey, topic string) ref {
	return ref(id + "\x00" + orderKey + "\x00" + topic)
}

func (r ref) split() (id, orderKey string) {
	id, rest, _ := strings.Cut(string(r), "\x00")
	orderKey, _, _ = strings.Cut(rest, "\x00")
	return id, orderKey
}

// member is a message in a sorted set or a claim: a sequence number, a class
// byte and a ref. Redis orders equal scores by member, so the number keeps them
// in order of submission. It also tells a message from an older one with its id.
type member string

const (
	u48Bytes     = 6
	memberPrefix = u48Bytes + 1
	// A class byte holds this flag, and the message's size as a power of two.
	// With those a claim keeps order and bounds its bytes without reading records.
	classKeyed = 0x80
)

func classOf(sizeBytes int, keyed bool) byte {
	class := byte(bits.Len(uint(sizeBytes)))
	if keyed {
		class |= classKeyed
	}
	return class
}

func (m member) seq() int64    { return u48(string(m)) }
func (m member) class() byte   { return m[u48Bytes] }
func (m member) ref() ref      { return ref(m[memberPrefix:]) }
func (m member) maxBytes() int { return 1 << (m.class() &^ classKeyed) }

// maxRecordBytes leaves out a body that is stored apart.
func (m member) maxRecordBytes() int { return min(m.maxBytes(), maxRecordBytes) }

// heldMember returns the member of an entry in a topic's held set, which is a
// lane, a zero byte, a due time and the member. The lane is the order key, or
// else the byte 1 and the sequence number.
func heldMember(entry string) member {
	lane := 1 + u48Bytes
	if entry[0] != 1 {
		lane = strings.IndexByte(entry, 0)
	}
	return member(entry[lane+1+u48Bytes:])
}

// A stored claim is its number of members, its topic after a length byte, and
// each member followed by a newline.

func appendClaim(b []byte, topic string, members []member) []byte {
	b = appendU48(b, int64(len(members)))
	b = append(append(b, byte(len(topic))), topic...)
	for _, m := range members {
		b = appendPacked(b, m)
	}
	return b
}

func appendPacked(b []byte, m member) []byte {
	return append(append(b, m...), '\n')
}

// parseClaim returns no members for what is not a claim.
func parseClaim(claim string) (topic string, members []member) {
	if len(claim) <= u48Bytes || u48(claim) > maxScriptItems {
		return "", nil
	}
	end := min(u48Bytes+1+int(claim[u48Bytes]), len(claim))
	topic, packed := claim[u48Bytes+1:end], claim[end:]
	members = make([]member, 0, u48(claim))
	for len(packed) > memberPrefix {
		// The prefix is binary, and may hold a newline of its own.
		length := memberPrefix + strings.IndexByte(packed[memberPrefix:], '\n')
		if length < memberPrefix {
			break
		}
		members, packed = append(members, member(packed[:length])), packed[length+1:]
	}
	if packed != "" || len(members) != int(u48(claim)) {
		return "", nil
	}
	return topic, members
}

// Times and sequence numbers are 48 bits, big-endian: they sort as bytes, and
// Lua's floats hold them exactly.

func appendU48(b []byte, n int64) []byte {
	return append(b, byte(n>>40), byte(n>>32), byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

func u48(s string) int64 {
	return int64(s[0])<<40 | int64(s[1])<<32 | int64(s[2])<<24 | int64(s[3])<<16 | int64(s[4])<<8 | int64(s[5])
}

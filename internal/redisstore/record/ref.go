package record

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/delayd/delayd/message"
)

// Ref is a message's field in its shard's hash of records. A plain ref is its id, and then a zero
// byte and its order key if it has one. If another topic's message has that ref already, it takes
// a qualified one: the id, the order key and the topic, with a zero byte between them. None of the
// three can hold a control character.
type Ref string

// NewRef returns a plain ref.
func NewRef(id, orderKey string) Ref {
	if orderKey == "" {
		return Ref(id)
	}
	return Ref(id + "\x00" + orderKey)
}

// QualifiedRef returns the ref of a message whose plain one another topic has.
func QualifiedRef(id, orderKey, topic string) Ref {
	return Ref(id + "\x00" + orderKey + "\x00" + topic)
}

// Split takes apart a ref of either kind.
func (r Ref) Split() (id, orderKey string) {
	id, rest, _ := strings.Cut(string(r), "\x00")
	orderKey, _, _ = strings.Cut(rest, "\x00")
	return id, orderKey
}

// ParseQueueKey is the reverse of [message.Queue.OrderKey], which leaves out the cluster. For any
// other order key, it returns the zero Queue. lua/lib/siblings.lua knows the same form.
func ParseQueueKey(orderKey string) message.Queue {
	colon := strings.LastIndexByte(orderKey, ':')
	if colon < 2 || orderKey[0] != '@' {
		return message.Queue{}
	}
	id, err := strconv.ParseUint(orderKey[colon+1:], 10, 31)
	if err != nil {
		return message.Queue{}
	}
	return message.Queue{Broker: orderKey[1:colon], ID: int(id)}
}

// IsKeyOfSibling reports whether an order key is empty or a queue's. A message that is ordered by
// its queue shares its id with no other that has such a key.
func IsKeyOfSibling(orderKey string) bool { return orderKey == "" || !ParseQueueKey(orderKey).IsZero() }

// RememberedCancel returns a cancel as a member of the set of remembered ones.
// topics is a name, a pattern, or empty for every topic.
func RememberedCancel(id, topics string) string {
	if topics == "" || topics == "*" {
		return id
	}
	return id + "\x00" + topics
}

// SplitRememberedCancel is the reverse of [RememberedCancel].
func SplitRememberedCancel(member string) (id, topics string) {
	id, topics, _ = strings.Cut(member, "\x00")
	return id, topics
}

// Member stands for a message in a sorted set or a claim: a sequence number, a class byte and a
// ref. Redis orders equal scores by member, so the number keeps them in order of submission. It
// also tells a message from an older one with its id.
type Member string

const (
	// MemberPrefixBytes is the length of what comes before a member's ref.
	MemberPrefixBytes = U48Bytes + 1
	// A class byte holds this flag if the message has an order key, and its size as a power of
	// two. With those, a claim keeps order and bounds its bytes without reading records.
	classKeyed = 0x80
	// maxRecordBytes is about the most that a record's inline body, keys and properties come to.
	maxRecordBytes = 32 << 10
)

func classOf(sizeBytes int, keyed bool) byte {
	class := byte(bits.Len(uint(sizeBytes)))
	if keyed {
		class |= classKeyed
	}
	return class
}

func classBytes(class byte) int { return 1 << min(class&^classKeyed, 30) }

func (m Member) seq() int64  { return U48(string(m)) }
func (m Member) class() byte { return m[U48Bytes] }

// Ref returns where the message's record is.
func (m Member) Ref() Ref { return Ref(m[MemberPrefixBytes:]) }

// MaxBytes bounds the size of the message.
func (m Member) MaxBytes() int { return classBytes(m.class()) }

// MaxBytes bounds the size of the message, even if its body is not loaded.
func (r *Record) MaxBytes() int { return classBytes(r.class) }

// MaxRecordBytes is MaxBytes without a body that is stored apart.
func (m Member) MaxRecordBytes() int { return min(m.MaxBytes(), maxRecordBytes) }

// HeldMember returns the member in an entry of a topic's held set. An entry is the name of a key
// queue, a zero byte, a due time and the member. The name is the order key, or for a message
// without one, the byte 1 and its sequence number.
func HeldMember(entry string) Member {
	nameBytes := 1 + U48Bytes
	if entry[0] != 1 {
		nameBytes = strings.IndexByte(entry, 0)
	}
	return Member(entry[nameBytes+1+U48Bytes:])
}

// MaxClaimMembers is the most messages that a stored claim can have.
const MaxClaimMembers = 256

// EncodeClaim returns a claim as it is stored: its number of members, its topic
// after a length byte, and its members.
func EncodeClaim(topic string, members []Member) []byte {
	b := AppendU48(nil, int64(len(members)))
	b = append(append(b, byte(len(topic))), topic...)
	for _, m := range members {
		b = AppendMember(b, m)
	}
	return b
}

// AppendMember adds to a list of members, in which a newline follows each.
func AppendMember(b []byte, m Member) []byte { return append(append(b, m...), '\n') }

// DecodeClaim is the reverse of [EncodeClaim]. It returns no members for what is not a claim.
func DecodeClaim(claim string) (topic string, members []Member) {
	if len(claim) <= U48Bytes || U48(claim) > MaxClaimMembers {
		return "", nil
	}
	end := min(U48Bytes+1+int(claim[U48Bytes]), len(claim))
	topic, list := claim[U48Bytes+1:end], claim[end:]
	members = make([]Member, 0, U48(claim))
	for len(list) > MemberPrefixBytes {
		// The prefix is binary, and may hold a newline of its own.
		length := MemberPrefixBytes + strings.IndexByte(list[MemberPrefixBytes:], '\n')
		if length < MemberPrefixBytes {
			break
		}
		members, list = append(members, Member(list[:length])), list[length+1:]
	}
	if list != "" || len(members) != int(U48(claim)) {
		return "", nil
	}
	return topic, members
}

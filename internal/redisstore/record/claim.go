package record

import "strings"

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

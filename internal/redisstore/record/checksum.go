package record

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/cespare/xxhash/v2"
)

// Nonce tells one acceptance of a message from any other, and is the end of its delivery id.
// Its last four bytes are a checksum of what was submitted. They are as good as random there,
// and cost no space.
type Nonce [10]byte

const originBytes = 6

// Origin returns the bytes before the checksum. They are random, unless a submit that may be
// made again overwrites them, so as to get the same delivery id each time.
func (n *Nonce) Origin() []byte { return n[:originBytes] }

// DeliveryID is the time of creation and the nonce, in hex.
func (r *Record) DeliveryID() string {
	const digits = "0123456789ABCDEF" // encoding/hex has only lower case, and a second pass shows in a drain's profile.
	const idBytes = U48Bytes + len(Nonce{})
	var text [2 * idBytes]byte
	for i, b := range append(AppendU48(make([]byte, 0, idBytes), r.CreatedMs), r.Nonce[:]...) {
		text[2*i], text[2*i+1] = digits[b>>4], digits[b&0xf]
	}
	return string(text[:])
}

// ParseDeliveryID is the reverse of [Record.DeliveryID].
func ParseDeliveryID(text string) (createdMs int64, nonce Nonce, ok bool) {
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != U48Bytes+len(nonce) {
		return 0, nonce, false
	}
	return U48(string(id)), Nonce(id[U48Bytes:]), true
}

func (r *Record) setChecksum() { binary.BigEndian.PutUint32(r.Nonce[originBytes:], r.checksum()) }

// MatchesChecksum reports whether the message is as it was submitted. Decoding can't tell:
// a change within a field, or the loss of the last fields, still decodes.
func (r *Record) MatchesChecksum() bool {
	return binary.BigEndian.Uint32(r.Nonce[originBytes:]) == r.checksum()
}

// checksum adds up a hash of each part, so that the order of properties doesn't matter.
//
// Never add a field here. A node that doesn't know the field would work out another
// sum, and make the message a dead letter.
func (r *Record) checksum() uint32 {
	// A flag of zero adds nothing, so the records of format 1, which had no flags, still pass.
	sum := r.bodyDigest() + uint64(r.TTL.Milliseconds()) + uint64(r.Flag)
	var digest xxhash.Digest
	add := func(seed uint64, text string) {
		digest.ResetWithSeed(seed)
		_, _ = digest.WriteString(text) // It never fails.
		sum += digest.Sum64()
	}
	parts := [...]string{r.ID, r.OrderKey, r.Topic, r.Tag, r.Room}
	for i, text := range parts {
		add(uint64(i), text)
	}
	for i, key := range r.Keys {
		add(uint64(len(parts)+i), key)
	}
	for name, value := range r.Properties {
		add(xxhash.Sum64String(name), value)
	}
	return uint32(sum)
}

func (r *Record) bodyDigest() uint64 {
	if r.BodyApart || r.IsReceipt() {
		return r.Digest
	}
	return xxhash.Sum64(r.Body)
}

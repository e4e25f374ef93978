package redisstore

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// The last bytes of a record's nonce are a checksum of what was submitted. They
// are as good as random there, and cost no space.
const offsetChecksum = nonceBytes - 4

// seal sets the checksum.
func (r *record) seal() {
	binary.BigEndian.PutUint32(r.nonce[offsetChecksum:], r.checksum())
}

// intact reports whether the message is as it was submitted. Damage within a
// field, or the loss of the last ones, still decodes.
func (r *record) intact() bool {
	return binary.BigEndian.Uint32(r.nonce[offsetChecksum:]) == r.checksum()
}

// checksum is storage format. It adds up a hash of each part, so that the order of properties doesn't matter.
func (r *record) checksum() uint32 {
	// A flag of zero adds nothing, so records from before there were flags still pass.
	sum := r.bodyDigest() + uint64(r.TTL.Milliseconds()) + uint64(r.Flag)
	var digest xxhash.Digest
	add := func(seed uint64, text string) {
		digest.ResetWithSeed(seed)
		_, _ = digest.WriteString(text) // It never fails.
		sum += digest.Sum64()
	}
	parts := [...]string{r.ID, r.OrderKey, r.Topic, r.Tag, r.Room}
	for place, text := range parts {
		add(uint64(place), text)
	}
	for place, key := range r.Keys {
		add(uint64(len(parts)+place), key)
	}
	for name, value := range r.Properties {
		add(xxhash.Sum64String(name), value)
	}
	return uint32(sum)
}

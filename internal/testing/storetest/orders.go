package storetest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// OrderJSON returns a shop's order event. The smallest, of about 300 bytes, has ids,
// times and a name. From 600 it has an address, and line items until it reaches
// sizeBytes. Over 16 KiB it is a list of such orders.
func OrderJSON(random *rand.Rand, sizeBytes int) []byte {
	const maxOrderBytes = 16 << 10
	s := shop{random}
	if sizeBytes <= maxOrderBytes {
		return s.appendOrder(nil, sizeBytes)
	}
	b := []byte(`{"orders":[`)
	for sizeBytes-len(b) > 4<<10 {
		b = append(s.appendOrder(b, 700+random.IntN(1300)), ',')
	}
	return append(s.appendOrder(b, sizeBytes-len(b)), "]}"...)
}

type shop struct{ *rand.Rand }

func (s shop) appendOrder(b []byte, sizeBytes int) []byte {
	end := len(b) + sizeBytes
	b = fmt.Appendf(b, `{"event_id":%q,"type":"order.%s","order_id":"%d","customer_id":%d,"customer_name":"%s %s",`+
		`"amount":%s,"currency":%q,"status":%q,"created_at":%q,"expires_at":%q`,
		s.uuid(), s.pick("created updated paid shipped"), 19e17+s.Int64N(1e17), s.IntN(1e8), s.name(), s.name(),
		s.price(), s.pick("CNY EUR USD"), s.pick("unpaid pending confirmed"), s.time(), s.time())
	if sizeBytes < 600 {
		return append(b, '}')
	}
	b = fmt.Appendf(b, `,"trace_id":"%016x%016x","shipping":{"email":"%s%d@%s.com","phone":"+%d","street":"%d %s %s",`+
		`"city":%q,"postal_code":"%05d"},"payment":{"method":%q,"reference":"%016X"},"items":[`,
		s.Uint64(), s.Uint64(), s.word(), s.IntN(1000), s.word(), 1e10+s.Int64N(9e10), s.IntN(400), s.name(), s.pick("Road Street Lane"),
		s.name(), s.IntN(1e5), s.pick("card wallet transfer"), s.Uint64())
	for comma := ""; comma == "" || len(b) < end; comma = "," {
		b = fmt.Appendf(b, `%s{"line_id":%q,"sku":"%s-%06d","title":"%s %s %s","quantity":%d,"unit_price":%s,"warehouse":"wh-%02d"}`,
			comma, s.uuid(), strings.ToUpper(s.word()[:3]), s.IntN(1e6), s.name(), s.word(), s.word(), 1+s.IntN(5), s.price(), s.IntN(40))
	}
	return append(b, "]}"...)
}

func (s shop) pick(choices string) string {
	words := strings.Fields(choices)
	return words[s.IntN(len(words))]
}

// word is made up, so that a large payload doesn't repeat a small vocabulary.
func (s shop) word() string {
	const consonants, vowels = "bcdfghjklmnprstvwz", "aeiou"
	var b []byte
	for range 2 + s.IntN(3) {
		b = append(b, consonants[s.IntN(len(consonants))], vowels[s.IntN(len(vowels))])
	}
	return string(b)
}

func (s shop) name() string {
	word := s.word()
	return strings.ToUpper(word[:1]) + word[1:]
}

func (s shop) uuid() string {
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", s.Uint32(), s.IntN(1<<16), s.IntN(1<<12), 0x8000+s.IntN(1<<14), s.Int64N(1<<48))
}

func (s shop) price() string { return fmt.Sprintf("%d.%02d", s.IntN(1000), s.IntN(100)) }

func (s shop) time() string {
	const month = 30 * 24 * time.Hour
	return time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(s.Int64N(int64(month)))).Format("2006-01-02T15:04:05.000Z")
}

package storetest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/klauspost/compress/snappy"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func compressChecks() []check {
	return []check{
		{"a body is compressed only where that pays", compressedWherePays},
		{"a compressed body is the same through every change, and an import", compressedThroughChanges},
		{"a change copies a compressed body as it is", changesDoNotRecompress},
		{"a duplicate is known by its real bytes", compressedDuplicates},
		{"a claim counts a compressed body at its real size", compressedClaimBytes},
		{"a corrupt compressed body is a dead letter", corruptCompressedBodies},
	}
}

// withOrder returns a due message whose body is JSON of about that size.
func withOrder(id string, sizeBytes int) message.Message {
	m := due(id)
	m.Body = OrderJSON(rand.New(rand.NewPCG(1, 2)), sizeBytes)
	return m
}

// compressible has a body for the record, and one to be stored apart.
func compressible() []message.Message {
	return []message.Message{withOrder("inline", 2<<10), withOrder("apart", 64<<10)}
}

// stored returns a message's record, followed by its body if that is apart.
func (f *fixture) stored(id string) (stored string) {
	for _, key := range append(f.keys("records"), f.keys("bodies")...) {
		stored += f.client.HGet(f.ctx, key, id).Val()
	}
	f.NotEmpty(stored, id)
	return stored
}

func compressedWherePays(f *fixture) {
	for size, share := range map[int]float64{1 << 10: 0.9, 3 << 10: 0.75, 5 << 10: 0.5, 200 << 10: 0.4} {
		m := withOrder(fmt.Sprint(size), size)
		f.add(m)
		f.Less(float64(len(f.stored(m.ID))), share*float64(len(m.Body)), m.ID)
		f.Equal(m.Body, f.get(m.ID).Body)
	}
	plain := []message.Message{withOrder("small", 300)}
	for _, size := range []int{1 << 10, 64 << 10} {
		m := due(fmt.Sprint("a tenth to save of ", size))
		m.Body = make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(m.Body[size/10:]) // It never fails.
		plain = append(plain, m)
	}
	for _, m := range plain {
		f.add(m)
		f.Contains(f.stored(m.ID), string(m.Body), m.ID)
		f.Equal(m.Body, f.get(m.ID).Body)
	}
}

func compressedThroughChanges(f *fixture) {
	for _, m := range compressible() {
		f.open(redisstore.Options{Shards: 1})
		claim := func() *redisstore.Batch {
			batch := f.claim(m.ID)
			f.Equal(m.Body, batch.Messages[0].Body)
			f.Less(len(f.stored(m.ID)), len(m.Body))
			return batch
		}
		f.Equal(m.Body, f.add(m).Body)
		f.settle(claim(), bury())
		page, err := f.List(f.ctx, message.Query{})
		f.NoError(err)
		f.Equal(m.Body, page.Messages[0].Body)

		f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
		revived, err := f.Reschedule(f.ctx, m.Ref(), past(1))
		f.NoError(err)
		f.Equal(m.Body, revived.Body)
		f.ackAll(claim())
		f.Empty(f.get(m.ID).Body)
		f.Less(len(f.stored(m.ID)), 80, "a receipt keeps none of it")
	}
}

func changesDoNotRecompress(f *fixture) {
	m := due("x")
	m.Body = []byte(strings.Repeat("x", 1000))
	// The same bytes, as another release's encoder might write them: two literals, and then copies.
	ours, another := snappy.Encode(nil, m.Body), []byte("\xe8\x07\x00x\x00x"+strings.Repeat("\xfe\x01\x00", 15)+"\x96\x01\x00")
	withLength := func(b []byte) string { return string(append([]byte{byte(len(b))}, b...)) }
	f.add(m)
	f.alter("x", func(stored string) string { return strings.Replace(stored, withLength(ours), withLength(another), 1) })

	f.settle(f.claim("x"), retry(0))
	_, err := f.Reschedule(f.ctx, m.Ref(), past(1))
	f.NoError(err)
	f.settle(f.claim("x"), bury())
	_, err = f.Redrive(f.ctx, topic)
	f.NoError(err)
	f.Contains(f.stored("x"), string(another))
	f.Equal(m.Body, f.get("x").Body)
}

func compressedDuplicates(f *fixture) {
	for _, m := range compressible() {
		other := m
		other.Body = bytes.Replace(m.Body, []byte("order"), []byte("ORDER"), 1)
		resubmit := func() message.Result {
			result := f.Submit(f.ctx, m)[0]
			f.True(result.Duplicate)
			return result
		}
		f.add(m)
		f.ErrorIs(f.Submit(f.ctx, other)[0].Err, message.ErrConflict)
		f.Equal(m.Body, resubmit().Body)
		f.cancel(m.ID, message.CancelOptions{})
		f.Equal(message.Cancelled, resubmit().State)
		f.add(other)
	}
}

func compressedClaimBytes(f *fixture) {
	for _, size := range []int{3 << 10, 48 << 10} {
		f.open(redisstore.Options{Shards: 1})
		messages := many(4, "")
		for i := range messages {
			messages[i].Body = make([]byte, size)
		}
		f.add(messages...)
		batch, _, err := f.lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 4, MaxBytes: 3*size - 1})
		f.NoError(err)
		f.Len(batch.Messages, 2)
	}
}

func corruptCompressedBodies(f *fixture) {
	damages := map[string]func(string) string{
		"one bit": func(s string) string { return s[:200] + string([]byte{s[200] ^ 1}) + s[201:] },
		"zeros":   func(s string) string { return s[:100] + strings.Repeat("\x00", 200) + s[300:] },
		"cut":     func(s string) string { return s[:len(s)-1] },
	}
	for name, damage := range damages {
		f.add(withOrder("inline, "+name, 2<<10), withOrder("apart, "+name, 8<<10))
		f.alter("inline, "+name, damage)
		body := f.client.HGet(f.ctx, f.key("bodies"), "apart, "+name).Val()
		f.NoError(f.client.HSet(f.ctx, f.key("bodies"), "apart, "+name, damage(body)).Err())
	}
	f.add(compressible()...)
	f.ackAll(f.claim("inline", "apart"))

	page, err := f.List(f.ctx, message.Query{})
	f.NoError(err)
	f.Len(page.Messages, 2*len(damages))
	for _, letter := range page.Messages {
		f.Equal(message.ReasonCorrupt, letter.Reason, letter.ID)
		f.cancel(letter.ID, message.CancelOptions{})
	}
}

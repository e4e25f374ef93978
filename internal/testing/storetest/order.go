package storetest

import (
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func orderChecks() []check {
	return []check{
		{"one key and due time keep the order of submission", submissionOrder},
		{"nothing overtakes a failing head, and other keys flow", failingHead},
		{"whatever removes a head lets the next one go", headIsRemoved},
		{"a key stays shut until its whole run is settled", keyStaysShut},
		{"a message with a past time goes ahead of its key's later ones", pastTimeGoesFirst},
	}
}

func submissionOrder(f *fixture) {
	messages := many(f.backlog/4, "k")
	f.add(messages...)
	f.Equal(idsIn(messages), f.drain(f.ackAll))
}

func failingHead(f *fixture) {
	followers := many(f.backlog, "k")
	f.add(keyed(due("head"), "k"))
	f.settle(f.claim("head"), retry(time.Hour))
	f.add(followers...)
	f.add(keyed(due("other"), "k2"), due("unkeyed"))

	f.Equal([]string{"other", "unkeyed"}, f.drain(f.ackAll))
	f.Equal(message.Counts{Scheduled: f.backlog + 1, Due: f.backlog + 1}, f.counts())

	f.cancel("head", message.CancelOptions{})
	f.Equal(idsIn(followers), f.drain(f.ackAll))
}

func headIsRemoved(f *fixture) {
	for name, remove := range map[string]func(){
		"cancel": func() { f.cancel("head", message.CancelOptions{}) },
		"reschedule": func() {
			_, err := f.Reschedule(f.ctx, message.ByID("head"), message.After(time.Hour))
			f.NoError(err)
		},
		"replace": func() {
			_, _, err := f.Replace(f.ctx, keyed(waiting("head"), "k"))
			f.NoError(err)
		},
	} {
		f.open(redisstore.Options{Shards: 1})
		f.add(keyed(due("head"), "k"), keyed(due("next"), "k"))
		batch := f.claim("head", "next")
		f.settle(batch, retry(time.Hour), 0)
		f.settle(batch, release(), 1)
		f.claim()
		remove()
		f.Equal([]string{"next"}, f.drain(f.ackAll), name)
	}

	f.open(redisstore.Options{Shards: 1})
	f.add(keyed(due("head"), "k"))
	f.settle(f.claim("head"), retry(0))
	f.add(keyed(due("next"), "k"))
	f.settle(f.claim("head"), bury())
	f.claim("next")
}

func keyStaysShut(f *fixture) {
	f.add(keyed(due("first"), "k"), keyed(due("second"), "k"))
	batch := f.claim("first", "second")
	f.add(keyed(due("third"), "k"))
	f.settle(batch, release(), 1)
	f.claim()
	f.cancel("second", message.CancelOptions{})
	f.claim()
	f.settle(batch, ack(), 0)
	f.claim("third")
}

func pastTimeGoesFirst(f *fixture) {
	for _, wait := range []redisstore.Settlement{release(), retry(time.Hour)} {
		f.open(redisstore.Options{Shards: 1})
		later := keyed(due("later"), "k")
		later.Due = past(10)
		f.add(later)
		f.settle(f.claim("later"), wait)
		f.add(keyed(due("earlier"), "k"))
		f.Equal("earlier", f.drain(f.ackAll)[0])
	}
}

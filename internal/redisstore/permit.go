package redisstore

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/redisstore/script"
)

const (
	// permitLife is how late a permit may be used, and so bounds how far a rate limit can be exceeded.
	permitLife = 250 * time.Millisecond
	// permitTimeout is how long asking for a permit may take, and how long after a failure it asks again.
	permitTimeout = time.Second
)

// permit lets a shard claim some messages of a rate-limited topic. The limit holds over
// all shards, so each takes its permits from the topic's home shard.
type permit struct {
	count int64
	// from is by this node's clock, since the home shard may be on another Redis than this shard.
	from time.Time
	// version is that of the limit under which it was given.
	version int64
}

func (p permit) isSpent() bool { return p.count <= 0 || time.Since(p.from) > permitLife }

// usable returns how many messages it lets be claimed now.
func (p permit) usable() int64 {
	if p.isSpent() || time.Now().Before(p.from) {
		return 0
	}
	return p.count
}

// takePermit asks for a permit unless the lease has one, and returns the time until it can be used.
// A home shard that is down is no error: this shard's other topics must go on.
func (l *Lease) takePermit(ctx context.Context, topic string, wanted, version int64) time.Duration {
	if p := l.permits[topic]; !p.isSpent() && p.version == version {
		return time.Until(p.from)
	}
	ns := l.store.ns
	home := ns.Shards.Home(topic)
	if home.DownErr() != nil {
		ns.Probe(ctx, home.Shard)
		return permitTimeout
	}
	op := home.Op(l.store.scripts.takePermits, topic, wanted, l.token())
	op.Keys = []string{home.Turn(topic, l.shard)}
	ctx, cancel := context.WithTimeout(ctx, permitTimeout)
	defer cancel()
	if ns.RunUnlessDown(ctx, []*script.Op{op}) != nil || op.Err != nil {
		return permitTimeout
	}
	var count, waitMicros int64
	op.Answer.Scan(&count, &waitMicros)
	wait := time.Duration(waitMicros) * time.Microsecond
	l.permits[topic] = permit{count: count, from: time.Now().Add(wait), version: version}
	return wait
}

// spendPermit takes claimed messages off the topic's permit, if it has one.
func (l *Lease) spendPermit(topic string, messages int) {
	if p, ok := l.permits[topic]; ok {
		p.count -= int64(messages)
		l.permits[topic] = p
	}
}

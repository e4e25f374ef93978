package storetest

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// checkModel runs random operations on the store and on the model. Its seed is
// fixed: give -rapid.seed and -rapid.checks to search further.
func checkModel(t *testing.T, backend Backend) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		checks := map[bool]string{true: "6", false: "60"}[backend.InMemory]
		for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.steps": "100"} {
			old := flag.Lookup(name).Value.String()
			require.NoError(t, flag.Set(name, value))
			t.Cleanup(func() { require.NoError(t, flag.Set(name, old)) })
		}
	}
	f := newFixture(t, backend)
	rapid.Check(t, func(t *rapid.T) {
		f.Assertions = require.New(t)
		f.open(redisstore.Options{Shards: 2})
		m := &machine{fixture: f, model: model{entries: map[message.Ref]*entry{}}}
		m.leases = []*redisstore.Lease{f.lease, f.acquire(1, time.Hour)}
		t.Repeat(map[string]func(*rapid.T){
			"submit": m.submit, "replace": m.replace, "cancel": m.cancel, "reschedule": m.reschedule,
			"claim": m.claimOnce, "claim all": m.claimAll, "settle": m.settleOne, "settle again": m.settleOne,
			"take over": m.takeOver, "dead letters": m.deadLetters, "list": m.list, "": m.compareCounts,
		})
		for _, e := range m.entries {
			status, err := f.Get(f.ctx, e.ref)
			f.NoError(err)
			m.compare(e, status)
		}
	})
}

type machine struct {
	*fixture
	model
	leases []*redisstore.Lease
	claims []claimed
}

type claimed struct {
	*entry
	batch *redisstore.Batch
	index int
}

func topics() []string { return []string{topic, topic, topic, "other"} }

func drawRef(t *rapid.T) message.Ref {
	return message.Ref{
		ID:       rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"}).Draw(t, "id"),
		Topic:    rapid.SampledFrom(topics()).Draw(t, "topic"),
		OrderKey: rapid.SampledFrom([]string{"k", "", "k", "k2"}).Draw(t, "order key"),
	}
}

func drawDue(t *rapid.T) message.Due {
	return rapid.SampledFrom([]message.Due{past(1), past(1), past(0), past(2), message.At(time.UnixMilli(4e12).UTC())}).Draw(t, "due")
}

func drawMessage(t *rapid.T) message.Message {
	ref := drawRef(t)
	return message.Message{
		ID: ref.ID, OrderKey: ref.OrderKey, Due: drawDue(t), Topic: ref.Topic,
		Body: []byte(strings.Repeat("x", rapid.SampledFrom([]int{1, 1, 2, 5000}).Draw(t, "body size"))),
	}
}

// drawTarget leaves out the topic or the order key only if a live message fits: which receipt is newest is up to the clock.
func (m *machine) drawTarget(t *rapid.T) (message.Ref, *entry, error) {
	target := drawRef(t)
	loose := target
	if rapid.Bool().Draw(t, "any topic") {
		loose.Topic = ""
	}
	if loose.AnyKey = rapid.Bool().Draw(t, "any key"); len(m.liveFits(loose)) > 0 {
		target = loose
	}
	e, err := m.resolve(target)
	return target, e, err
}

func (m *machine) compare(e *entry, status message.Status) {
	want := *e
	if !e.state.Live() {
		want.body = ""
	}
	m.Equal(want, entry{
		ref: status.Ref(), topic: status.Topic, body: string(status.Body), dueAt: status.DueAt, state: status.State,
		deliveryID: status.DeliveryID, attempts: status.Attempts, maybeSent: status.MaybeSent,
		seq: e.seq, backingOff: e.backingOff, firstDueAt: e.firstDueAt,
	})
}

func (m *machine) submit(t *rapid.T) {
	messages := rapid.SliceOfN(rapid.Custom(drawMessage), 1, 4).Draw(t, "messages")
	for i, result := range m.Submit(m.ctx, messages...) {
		msg := messages[i]
		known := m.entries[msg.Ref()]
		dueAt, _ := msg.Due.Time()
		isRetry := known != nil && known.body == string(msg.Body) && known.firstDueAt.Equal(dueAt)
		if known != nil && known.state.Live() && !isRetry {
			m.ErrorIs(result.Err, message.ErrConflict)
			continue
		}
		m.NoError(result.Err)
		m.Equal(isRetry, result.Duplicate)
		if !isRetry {
			m.accept(msg, result.DeliveryID)
		}
		m.compare(m.entries[msg.Ref()], result.Status)
	}
}

func (m *machine) replace(t *rapid.T) {
	msg := drawMessage(t)
	known := m.entries[msg.Ref()]
	live := known != nil && known.state.Live()
	status, created, err := m.Replace(m.ctx, msg)
	m.NoError(err)
	m.Equal(!live, created)
	m.accept(msg, status.DeliveryID)
	m.compare(m.entries[msg.Ref()], status)
}

func (m *machine) cancel(t *rapid.T) {
	target, e, want := m.drawTarget(t)
	force := rapid.Bool().Draw(t, "force")
	if want == nil && (e.state == message.Delivered || !force && (e.maybeSent || e.state == message.Delivering)) {
		want = message.ErrTooLate
	}
	status, err := m.Cancel(m.ctx, target, message.CancelOptions{Force: force})
	if m.ErrorIs(err, want); err == nil {
		e.state, e.maybeSent = message.Cancelled, e.maybeSent || e.state == message.Delivering
		m.compare(e, status)
	}
}

func (m *machine) reschedule(t *rapid.T) {
	target, e, want := m.drawTarget(t)
	due := drawDue(t)
	if want == nil && e.state != message.Dead && (e.state != message.Scheduled || e.maybeSent) {
		want = message.ErrTooLate
	}
	status, err := m.Reschedule(m.ctx, target, due)
	if m.ErrorIs(err, want); err == nil {
		dueAt, _ := due.Time()
		m.schedule(e, dueAt)
		m.compare(e, status)
	}
}

// claimFrom checks that a claim breaks no rule, and reports whether another might find more.
func (m *machine) claimFrom(lease *redisstore.Lease, topic string, limit int) bool {
	batch, next, err := lease.Claim(m.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: limit, MaxBytes: 1 << 20})
	m.NoError(err)
	m.LessOrEqual(len(batch.Messages), limit)
	var taken []*entry
	for i, d := range batch.Messages {
		e := m.entries[d.Ref()]
		if slices.ContainsFunc(taken, func(earlier *entry) bool { return sameLine(earlier, e) }) {
			m.Same(m.line(e)[0], e, "a run must follow its key's order")
			m.False(e.dueAt.After(m.Now()))
		} else {
			m.True(m.claimable(e, m.Now()), "%+v must not be claimed", e)
		}
		m.Equal([]string{topic, e.body, e.deliveryID}, []string{d.Topic, string(d.Body), d.DeliveryID})
		m.Equal(e.attempts+1, d.Attempt)
		e.state, taken = message.Delivering, append(taken, e)
		m.flying, m.claims = append(m.flying, e), append(m.claims, claimed{e, batch, i})
	}
	return isDue(next, m.Now())
}

func (m *machine) claimOnce(t *rapid.T) {
	lease := m.leases[rapid.IntRange(0, 1).Draw(t, "shard")]
	m.claimFrom(lease, rapid.SampledFrom(topics()).Draw(t, "topic"), rapid.IntRange(1, 4).Draw(t, "limit"))
}

// claimAll checks that nothing is left behind.
func (m *machine) claimAll(t *rapid.T) {
	topic, limit := rapid.SampledFrom(topics()).Draw(t, "topic"), rapid.IntRange(1, 4).Draw(t, "limit")
	for _, lease := range m.leases {
		for claims := 0; m.claimFrom(lease, topic, limit); claims++ {
			m.Less(claims, 100, "claims make no progress")
		}
	}
	m.Empty(m.where(func(e *entry) bool { return e.topic == topic && m.claimable(e, m.Now()) }))
}

func (m *machine) settleOne(t *rapid.T) {
	if len(m.claims) == 0 {
		t.Skip("nothing is claimed")
	}
	i := rapid.IntRange(0, len(m.claims)-1).Draw(t, "claim")
	s := rapid.SampledFrom([]redisstore.Settlement{retry(time.Hour), release(), retry(0), bury(), ack()}).Draw(t, "settlement")
	s.MaybeSent = (s.Action == redisstore.Retry || s.Action == redisstore.Bury) && rapid.IntRange(0, 3).Draw(t, "outcome") == 3
	m.settle(m.claims[i].batch, s, m.claims[i].index)
	m.land(m.claims[i].entry, s)
	m.claims, m.flying = slices.Delete(m.claims, i, i+1), slices.Delete(m.flying, i, i+1)
}

// land applies a settlement to the model.
func (m *machine) land(e *entry, s redisstore.Settlement) {
	if e.state != message.Delivering {
		return
	}
	e.state = map[redisstore.Action]message.State{
		redisstore.Release: message.Scheduled, redisstore.Retry: message.Scheduled, redisstore.Ack: message.Delivered, redisstore.Bury: message.Dead,
	}[s.Action]
	if s.Action != redisstore.Release {
		e.attempts, e.maybeSent, e.backingOff = e.attempts+1, e.maybeSent || s.MaybeSent, s.Delay > 0
	}
}

func (m *machine) takeOver(t *rapid.T) {
	if rapid.IntRange(0, 2).Draw(t, "takeover") < 2 {
		t.Skip("too many takeovers would mark everything as maybe sent")
	}
	for shard, old := range m.leases {
		m.NoError(old.Release(m.ctx))
		m.leases[shard] = m.acquire(shard, time.Hour)
		_, err := m.leases[shard].Recover(m.ctx)
		m.NoError(err)
	}
	for _, e := range m.flying {
		m.land(e, redisstore.Settlement{Action: redisstore.Retry, MaybeSent: true})
	}
	m.claims, m.flying = nil, nil
}

func (m *machine) deadLetters(t *rapid.T) {
	topic, purge := rapid.SampledFrom(topics()).Draw(t, "topic"), rapid.Bool().Draw(t, "purge")
	dead := m.where(func(e *entry) bool { return e.topic == topic && e.state == message.Dead })
	act := m.Redrive
	if purge {
		act = m.Purge
	}
	count, err := act(m.ctx, topic)
	m.NoError(err)
	m.Len(dead, count)
	for _, e := range dead {
		status, err := m.Get(m.ctx, e.ref)
		if purge {
			m.ErrorIs(err, message.ErrNotFound)
			delete(m.entries, e.ref)
			continue
		}
		m.schedule(e, status.DueAt)
		m.compare(e, status)
		m.waitUntil(status.DueAt.Add(time.Millisecond))
	}
}

func (m *machine) list(t *rapid.T) {
	query := message.Query{
		Topic: rapid.SampledFrom([]string{"", topic}).Draw(t, "topic"), Limit: rapid.IntRange(2, 9).Draw(t, "limit"),
		State: rapid.SampledFrom([]message.State{"", message.Scheduled, message.Delivering, message.Dead}).Draw(t, "state"),
	}
	all, _ := m.listAll(query)
	var listed []*entry
	for _, status := range all {
		m.compare(m.entries[status.Ref()], status)
		listed = append(listed, m.entries[status.Ref()])
	}
	m.ElementsMatch(m.where(func(e *entry) bool {
		return e.state.Live() && (query.Topic == "" || query.Topic == e.topic) && (query.State == "" || query.State == e.state)
	}), listed)
}

func (m *machine) compareCounts(*rapid.T) {
	got := m.fixture.counts()
	m.Equal(m.model.counts(m.Now()), got)
}

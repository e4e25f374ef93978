package storetest

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/cli/backup"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// These two files stand for what users have stored: one namespace in every state,
// as Redis commands and as an export. Every later release must pass these checks
// on them, so nothing generates them. A new format gets a sample beside this one.
var (
	//go:embed testdata/format1/redis.txt
	format1Redis string
	//go:embed testdata/format1/export.jsonl
	format1Export string
)

const format1SHA256 = "f96f3467a8b12f9f167ba97b4550f23cc4770969953909118d9d51000be65e61"

func format1Checks() []check {
	return []check{
		{"format 1: the sample is as it was written", func(f *fixture) {
			f.Equal(format1SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(format1Redis+format1Export))),
				"users hold data like this; mend the code, not the sample")
		}},
		{"format 1: a stored namespace is read, changed and delivered", func(f *fixture) {
			f.loadSample(format1Redis)
			f.Equal(message.Delivering, f.get("in a claim").State)
			first := []export.Entry{&export.Layout{Name: "any"}}
			f.Equal(map[export.Outcome]int{export.AlreadyThere: 1}, f.restore("earlier", first), "the checkpoint has passed it")
			f.useFormat1()
		}},
		{"format 1: an export is imported, read, changed and delivered", func(f *fixture) {
			f.moveTo(redisstore.Options{Shards: 3, Receipts: message.MaxDelay}, f.readSampleExport(format1Export))
			f.ElementsMatch(f.readSampleExport(format1Export), f.exportAll())
			f.useFormat1()
		}},
		{"format 1: the stored namespace gives that export", func(f *fixture) {
			f.loadSample(format1Redis)
			f.Equal(f.readSampleExport(format1Export), f.exportAll())
		}},
	}
}

// in2090 is when the sample's long waits end. It was written early on 1 January 2000.
func in2090() time.Time { return time.Date(2090, 1, 2, 3, 4, 5, 6e6, time.UTC) }

func (f *fixture) waitForSample() { f.waitUntil(time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC)) }

// loadSample runs each line as a command. Its arguments are Go strings, and the first is a key less its namespace.
func (f *fixture) loadSample(commands string) {
	f.waitForSample()
	f.namespace = message.NewID()
	for line := range strings.Lines(commands) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		command := []any{name}
		for prefix := f.namespace; rest != ""; prefix = "" {
			quoted, err := strconv.QuotedPrefix(rest)
			f.NoError(err, line)
			argument, _ := strconv.Unquote(quoted)
			command, rest = append(command, prefix+argument), strings.TrimPrefix(rest[len(quoted):], " ")
		}
		f.NoError(f.client.Do(f.ctx, command...).Err(), line)
	}
	var err error
	f.View, err = whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace, Receipts: message.MaxDelay})
	f.NoError(err)
	f.Equal(2, f.Shards())
	f.lease = f.acquire(0, time.Hour)
}

func (f *fixture) readSampleExport(exportFile string) (entries []export.Entry) {
	f.waitForSample()
	lines := bufio.NewScanner(strings.NewReader(exportFile))
	reader, err := backup.NewReader(func() (int, []byte, error) {
		if !lines.Scan() {
			return 0, nil, io.EOF
		}
		return len(entries) + 2, lines.Bytes(), nil
	})
	f.NoError(err)
	f.NoError(reader.Check(f.ctx, func(entry export.Entry) { entries = append(entries, entry) }))
	return entries
}

func (f *fixture) useFormat1() {
	leases := f.leases()
	for shard := range leases {
		f.NoError(f.Tidy(f.ctx, shard))
	}
	f.readSample()
	f.listSample()
	f.changeSample()
	f.deliverSample(leases)
	f.sweepSample()
}

func (f *fixture) readSample() {
	f.Equal(message.Message{
		ID: "订单 7", Topic: topic, Body: []byte(`{"id":1970670598291982290}`), Due: message.At(in2090()), OrderKey: "customer 9", Tag: "paid",
		Keys: []string{"a", "b"}, Properties: map[string]string{"region": "eu", "note": "line\nbreak"}, Room: "hz", TTL: 90 * time.Second,
	}, f.get("订单 7").Message)
	retry := f.get("retry in 2090")
	f.Equal("1 it failed", fmt.Sprint(retry.Attempts, " ", retry.LastError))
	f.Equal(in2090(), retry.NextAttemptAt)
	for id, state := range map[string]message.State{
		"delivered": message.Delivered, "delivered keyed": message.Delivered, "cancelled": message.Cancelled, "cancelled ahead": message.Cancelled,
	} {
		f.Equal(state, f.get(id).State, id)
	}
	for id, reason := range map[string]message.Reason{
		"dead": message.ReasonRefused, "dead and lost": message.ReasonCorrupt, "past its ttl": message.ReasonExpired,
	} {
		f.Equal(reason, f.get(id).Reason, id)
	}
	f.Equal(map[string]message.Control{"paused": {Paused: true}, "limited": {PerSecond: 2.5}}, f.controls())
	layout, err := f.LoadLayout(f.ctx, "main/orders")
	f.NoError(err)
	f.JSONEq(`[{"broker":"broker-a","queues":4},{"broker":"broker-b","queues":8,"away_since_ms":946684800000}]`, string(layout))
}

func (f *fixture) listSample() {
	listed := map[message.State][]string{}
	for query := (message.Query{Limit: 5}); ; {
		page, err := f.List(f.ctx, query)
		f.NoError(err)
		for _, status := range page.Messages {
			listed[status.State] = append(listed[status.State], status.ID)
		}
		if query.Cursor = page.NextCursor; query.Cursor == "" {
			break
		}
	}
	f.ElementsMatch([]string{"dead", "dead keyed", "dead and lost", "past its ttl"}, listed[message.Dead])
	f.ElementsMatch([]string{
		"订单 7", "waiting", "later fields", "binary", "large", "within its ttl", "k 1", "k 2", "k 3", "held 1", "held 2", "held 3",
		"retry", "retry in 2090", "maybe sent", "handed back", "in a claim", "in a claim, keyed", "behind a claim", "paused", "limited",
	}, listed[message.Scheduled])
	f.Equal(message.Counts{Scheduled: 21, Due: 18, Dead: 4}, f.counts())
}

func (f *fixture) changeSample() {
	other := due("retry")
	other.Body = []byte("another body")
	f.ErrorIs(f.Submit(f.ctx, other)[0].Err, message.ErrConflict)
	until2090 := waiting("waiting")
	until2090.Due = message.At(in2090())
	for _, result := range f.Submit(f.ctx, due("delivered"), waiting("cancelled"), until2090, keyed(due("cancelled ahead"), "any")) {
		f.NoError(result.Err)
		f.True(result.Duplicate, result.ID)
	}
	for _, id := range []string{"delivered", "maybe sent", "in a claim", "in a claim, keyed"} {
		_, err := f.Cancel(f.ctx, message.ByID(id), message.CancelOptions{})
		f.ErrorIs(err, message.ErrTooLate, id)
	}
	f.cancel("waiting", message.CancelOptions{})
	f.cancel("dead and lost", message.CancelOptions{})
	for _, id := range []string{"later fields", "dead", "dead keyed"} {
		_, err := f.Reschedule(f.ctx, message.ByID(id), past(1))
		f.NoError(err, id)
	}
	f.add(keyed(due("k 0"), "k"))
}

func (f *fixture) deliverSample(leases []*redisstore.Lease) {
	sent := f.deliverAll(leases, topic)
	byKey := idsByKey(sent)
	slices.Sort(byKey[""])
	f.Equal(map[string][]string{
		"":        {"binary", "dead", "handed back", "in a claim", "large", "later fields", "maybe sent", "retry", "within its ttl"},
		"k":       {"k 3", "k 2", "k 1", "k 0", "dead keyed"},
		"claimed": {"in a claim, keyed", "behind a claim"},
	}, byKey)
	bodies := map[string]string{"binary": "\x00\xff\n", "large": strings.Repeat("0123456789", 410)}
	for _, d := range sent {
		f.Equal(cmp.Or(bodies[d.ID], "body of "+d.ID), string(d.Body))
		if d.ID == "retry" {
			f.Equal("00DC6ACFB0FC77777D55681B322147B9 2", fmt.Sprint(d.DeliveryID, " ", d.Attempt))
		}
	}

	f.cancel("held 3", message.CancelOptions{})
	f.Equal(map[string][]string{"held": {"held 2", "held 1"}}, idsByKey(f.deliverAll(leases, topic)))
	f.Empty(f.deliverAll(leases, "paused"))
	f.controlled(f.Resume(f.ctx, "paused"))
	f.controlled(f.Limit(f.ctx, "limited", 0))
	f.Len(slices.Concat(f.deliverAll(leases, "paused"), f.deliverAll(leases, "limited")), 2)
	f.Equal(message.Counts{Scheduled: 2, Due: 1, Dead: 1}, f.counts())

	f.True(slices.ContainsFunc(f.exportAll(), func(entry export.Entry) bool {
		m, ok := entry.(*export.Message)
		return ok && m.ID == "later fields" && m.State == message.Delivered && strings.HasSuffix(string(m.Unknown), "later")
	}), "a later release's field must outlive each change")
}

// sweepSample shows that the old receipts and dead letters go once a retention says so.
func (f *fixture) sweepSample() {
	brief, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace, Receipts: time.Second, DeadRetention: time.Second})
	f.NoError(err)
	f.wait(1100 * time.Millisecond)
	for shard := range brief.Shards() {
		f.NoError(brief.Tidy(f.ctx, shard))
	}
	var left []string
	for _, entry := range f.exportAll() {
		if m, ok := entry.(*export.Message); ok {
			left = append(left, m.ID)
		}
	}
	f.ElementsMatch([]string{"订单 7", "retry in 2090"}, left)
}

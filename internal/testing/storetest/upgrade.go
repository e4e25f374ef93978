package storetest

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// This sample has what format 2 adds, and is kept as those of format 1 are. A lone
// Redis wrote it, so on a Cluster its remembered cancels must be spread over the shards.
var (
	//go:embed testdata/format2/redis.txt
	format2Redis string
	//go:embed testdata/format2/export.jsonl
	format2Export string
)

const format2SHA256 = "05d14656cb630fb59fc373a10834f779baed57ad6440a5601bd92dfef1587dce"

func upgradeChecks() []check {
	return []check{
		{"an upgrade that is cut short is finished by several nodes at once", interruptedUpgrade},
		{"an upgrade waits for the old nodes, and a look at a namespace starts none", upgradeWaits},
		{"what an old program stores after the upgrade is indexed", stragglerIsIndexed},
		{"format 2: the sample is as it was written", func(f *fixture) {
			f.Equal(format2SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(format2Redis+format2Export))),
				"users hold data like this; mend the code, not the sample")
		}},
		{"format 2: a stored namespace gives its export, and goes on", func(f *fixture) {
			f.loadSample(format2Redis)
			f.Equal(f.readSampleExport(format2Export), f.exportAll())
			f.useFormat2()
		}},
		{"format 2: an export is imported, and goes on", func(f *fixture) {
			f.moveTo(redisstore.Options{Shards: 3, Receipts: message.MaxDelay}, f.readSampleExport(format2Export))
			f.useFormat2()
		}},
	}
}

func (f *fixture) useFormat2() {
	f.EqualValues(-7, f.get("flagged").Flag)
	f.True(f.Submit(f.ctx, withDue(due("moved"), message.At(in2090())))[0].Duplicate)
	for _, key := range []string{"", "k"} {
		f.Equal("other", f.getIn(f.View, message.Ref{ID: "shared", Topic: "other", OrderKey: key}).Topic)
	}
	f.Equal("live", f.get("crowded").OrderKey)
	for id, stoppedOn := range map[string]string{"everywhere": "any", "on a topic": "sms", "on a pattern": "mail-eu"} {
		for _, key := range []string{"", "a", "b", "c", "d"} {
			f.Equal(message.Cancelled, f.Submit(f.ctx, on(stoppedOn, keyed(due(id), key)))[0].State, id)
		}
	}
	f.add(due("on a topic"), due("on a pattern"))

	leases := f.leases()
	f.Equal(map[string][]string{"": {"shared"}, "k": {"shared"}}, idsByKey(f.deliverAll(leases, "other")))
	f.Len(f.deliverAll(leases, topic), 7)
	f.Zero(f.counts())
}

// asFormat1 gives a namespace of one shard the mark and the indexes of format 1. No id may be on two topics.
func (f *fixture) asFormat1(live []message.Message, receipts []message.Message) {
	prefix := strings.TrimSuffix(f.key("records"), "records")
	f.NoError(f.client.Del(f.ctx, prefix+"ids").Err())
	f.NoError(f.client.Del(f.ctx, prefix+"crowds").Err())
	for _, m := range live {
		f.NoError(f.client.ZAdd(f.ctx, prefix+"keyed", redis.Z{Member: m.ID + "\x00" + m.OrderKey}).Err())
	}
	for _, m := range receipts {
		f.NoError(f.client.HSet(f.ctx, prefix+"newest", m.ID, m.ID+"\x00"+m.OrderKey).Err())
	}
	f.NoError(f.client.Set(f.ctx, f.namespace+":format", "1 1", 0).Err())
}

func (f *fixture) format() string {
	return f.client.Get(f.ctx, f.namespace+":format").Val()
}

// cutter ends a context once a script with the indexes of format 1 has run.
type cutter struct {
	replayHook
	cut *atomic.Pointer[context.CancelFunc]
}

func (c cutter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return c.after(next(ctx, cmd), cmd)
	}
}

func (c cutter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return c.after(next(ctx, cmds), cmds...)
	}
}

func (c cutter) after(err error, cmds ...redis.Cmder) error {
	if err == nil && slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return strings.Contains(fmt.Sprint(cmd.Args()), ":keyed") }) {
		if cut := c.cut.Swap(nil); cut != nil {
			(*cut)()
		}
	}
	return err
}

func interruptedUpgrade(f *fixture) {
	ended, live := many(300, "ended"), many(600, "live")
	for i := range 12 {
		live = append(live, keyed(due("crowded"), fmt.Sprint(i)))
	}
	f.add(ended...)
	f.drain(f.ackAll)
	f.add(live...)
	f.asFormat1(live, ended)

	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	var cut atomic.Pointer[context.CancelFunc]
	cut.Store(&cancel)
	addHook(f.client, cutter{cut: &cut})
	options := redisstore.Options{Namespace: f.namespace}
	_, err := whole.Open(ctx, f.client, options)
	f.ErrorIs(err, context.Canceled)
	f.Equal("2 1 upgrading", f.format())
	f.Len(slices.Concat(f.keys("keyed"), f.keys("ids")), 2, "it is half done")

	failures := make([]error, 3)
	var nodes sync.WaitGroup
	for i := range failures {
		nodes.Go(func() { _, failures[i] = whole.Open(f.ctx, f.client, options) })
	}
	nodes.Wait()
	f.Equal(make([]error, 3), failures)
	f.Equal("2 1", f.format())

	for _, c := range []struct {
		messages []message.Message
		tooLate  int
	}{{ended, 300}, {live[:600], 0}} {
		result, err := f.CancelIDs(f.ctx, idsIn(c.messages), message.BulkOptions{})
		f.NoError(err)
		f.Equal([]int{len(c.messages), c.tooLate}, []int{result.Matched, result.TooLate})
	}
	_, err = f.Get(f.ctx, message.ByID("crowded"))
	f.ErrorIs(err, message.ErrAmbiguous)
	f.Len(f.drain(f.ackAll), 12)
	f.withBriefReceipts()
	f.forgetAll()
}

func upgradeWaits(f *fixture) {
	m := keyed(waiting("x"), "k")
	f.add(m)
	f.asFormat1([]message.Message{m}, nil)
	options := redisstore.Options{Namespace: f.namespace}
	looking, err := redisstore.OpenExisting(f.ctx, f.client, options)
	f.NoError(err)
	f.View = looking.Within(topicset.All())
	entries := f.exportAll()
	f.Len(entries, 1)
	f.Equal("1 1", f.format())

	leavesAt := f.redisTime().Add(300 * time.Millisecond).Truncate(time.Millisecond)
	f.NoError(f.client.ZAdd(f.ctx, f.namespace+":nodes", redis.Z{Score: float64(leavesAt.UnixMilli()), Member: "old"}).Err())
	f.Equal(map[export.Outcome]int{export.AlreadyThere: 1}, f.restore("one", entries), "an import upgrades")
	f.False(f.redisTime().Before(leavesAt))
	f.Equal("2 1", f.format())
	f.Equal("k", f.get("x").OrderKey)
}

func stragglerIsIndexed(f *fixture) {
	m := keyed(waiting("x"), "k")
	f.add(m)
	f.asFormat1([]message.Message{m}, nil)
	f.heartbeat(f.NewNode(), time.Hour)
	f.Equal("2 1", f.format())
	f.tidy()
	f.Equal("k", f.get("x").OrderKey)
}

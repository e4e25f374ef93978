package faults_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
)

// bug is a change to one place in delayd's source, which breaks a rule.
type bug struct {
	name   string
	breaks faults.Rule
	// needs is the fault that brings it out, if it needs one.
	needs              faults.Kind
	file, correct, bad string
}

var bugs = []bug{
	{
		name: "a takeover counts what was claimed as delivered", breaks: faults.NeverLost, needs: faults.KillNode,
		file: "internal/redisstore/claim.go", correct: "Action: Retry,", bad: "Action: Ack,",
	},
	{
		name: "a write counts though a replica lacks it", breaks: faults.NeverLost, needs: faults.FailOverRedis,
		file: "internal/redisstore/durability/auto.go", correct: "case reply.confirmed < q.Required:", bad: "case reply.confirmed < 0:",
	},
	{
		name: "a destination that is back is still only probed", breaks: faults.NeverStalled, needs: faults.KillWebhook,
		file: "scheduler/health.go", correct: "d.unreachableInARow = 0", bad: "",
	},
	{
		name: "a takeover leaves claims where they are", breaks: faults.NeverStalled, needs: faults.KillNode,
		file: "scheduler/poller.go", correct: "err == nil && status.NeedsRecover", bad: "false",
	},
	{
		name: "a replacement of a live message is answered but not stored", breaks: faults.TrueReplace,
		file: "internal/redisstore/lua/replace.lua", correct: "if live then", bad: "if live then return REPLACED elseif false then",
	},
	{
		name: "a pause reaches only one shard", breaks: faults.PauseHolds,
		file: "internal/redisstore/control.go", correct: "return op.Shard == home.Shard", bad: "return true",
	},
	{
		name: "only the last of the missed ticks is made", breaks: faults.EveryTick, needs: faults.RestartRedis,
		file: "scheduler/cron/step.go", correct: "return message.MaxCatchUp", bad: "return 1",
	},
	{
		name: "a submit takes another topic's record for its own", breaks: faults.OwnIDs,
		file: "internal/redisstore/lua/lib/ids.lua", correct: "topic_of(plain_record) ~= topic", bad: "false",
	},
	{
		name: "a webhook gets no tag", breaks: faults.EveryField,
		file: "dispatch/webhook/headers.go", correct: "url.QueryEscape(m.Tag)", bad: `""`,
	},
	{
		name: "a batch for the broker drops the flag", breaks: faults.EveryField,
		file: "dispatch/rocketmq/encode.go", correct: "send.Body, d.Flag, d.Body", bad: "send.Body, 0, d.Body",
	},
	{
		name: "a claim looks 250 ms ahead", breaks: faults.NeverEarly,
		file: "internal/redisstore/lua/lib/due.lua", correct: "DUE, '-inf', int(now),", bad: "DUE, '-inf', now + 250,",
	},
	{
		name: "a reschedule leaves the message where it was", breaks: faults.NeverEarly,
		file: "internal/redisstore/lua/reschedule.lua", correct: "elseif dequeue(ref, old) then", bad: "elseif true then answer(DONE) elseif false then",
	},
	{
		name: "a cancel succeeds on a claimed message", breaks: faults.TrueCancel,
		file: "internal/redisstore/lua/cancel.lua", correct: "code = CLAIMED", bad: "supersede(member)",
	},
	{
		name: "a claim passes a key's waiting messages", breaks: faults.KeyOrder, needs: faults.KillBroker,
		file: "internal/redisstore/lua/claim.lua", correct: "if queue and blocked[queue] then", bad: "if false then",
	},
	{
		name: "a batch is numbered backwards", breaks: faults.KeyOrder,
		file: "internal/redisstore/lua/lib/enqueue.lua", correct: "u48(seq + i)", bad: "u48(seq + count + 1 - i)",
	},
	{
		name: "a repeated submit ignores its receipt", breaks: faults.OneDeliveryID, needs: faults.CutAPI,
		file: "internal/redisstore/duplicate.go", correct: "case isRetry && !isKnownOther:", bad: "case isRetry && !isKnownOther && !known.IsReceipt():",
	},
	{
		name: "a second attempt has another delivery id", breaks: faults.OneDeliveryID, needs: faults.KillNode,
		file: "internal/redisstore/batch.go", correct: "sl.DeliveryID()", bad: "sl.DeliveryID()[min(sl.Attempts, 1):]",
	},
	{
		name: "an ack that is run twice ends the lease", breaks: faults.RepeatsBounded, needs: faults.CutRedis,
		file: "internal/redisstore/lua/settle.lua", correct: "elseif stored_count ~= rest_count then", bad: "else",
	},
	{
		name: "a clean stop doesn't wait for its sends", breaks: faults.RepeatsBounded, needs: faults.StopNode,
		file: "scheduler/poller.go", correct: "p.work.Wait()", bad: "",
	},
	{
		name: "an outage counts as a refusal", breaks: faults.NoDeadLetters, needs: faults.KillBroker,
		file: "scheduler/retry.go", correct: "case outcome.Verdict == message.Refused:", bad: "case outcome.Verdict != message.Failed:",
	},
	{
		name: "a claim's messages share one body", breaks: faults.OnlySubmitted,
		file: "internal/redisstore/batch.go", correct: "delivery.Due = ", bad: "delivery.Body, delivery.Due = b.slots[0].Body, ",
	},
	{
		name: "a submit doesn't look for its id on other queues", breaks: faults.RetryIsNoMessage,
		file: "internal/redisstore/lua/submit.lua", correct: "if taken then return taken end", bad: "",
	},
	{
		name: "a record forgets the number of its queue", breaks: faults.ProducersChoice,
		file: "internal/redisstore/record/fields.go", correct: "= inKey.Broker, inKey.ID", bad: "= inKey.Broker, 0",
	},
	{
		name: "a recall is answered but stops nothing", breaks: faults.TrueCancel,
		file: "internal/rocketmq/gateway/park/change.go", correct: "CancelExactly(ctx, j.recall.message)", bad: "Get(ctx, j.ref)",
	},
}

// plant returns the path of the bug's file, and its text with the bug in it.
func (b bug) plant(t *testing.T) (path, text string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", b.file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), b.correct),
		"%s must have %q once, to plant the bug %q; move the bug to where that code has gone", b.file, b.correct, b.name)
	return path, strings.Replace(string(source), b.correct, b.bad, 1)
}

func TestEveryBugHasItsPlaceInTheSource(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) { b.plant(t) })
	}
}

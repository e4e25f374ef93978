package park

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// compressed returns the send as a client would make it if its body were large.
func compressed(s send) send {
	body, sysFlag := protocol.Compress([]byte(s.body))
	s.body, s.sysFlag = string(body), sysFlag
	return s
}

var largeBody = strings.Repeat("large ", 1000)

func withCode(code int, f *frame) *frame { f.Code = code; return f }

func takenFrames() map[string]*frame {
	timed := with("TIMER_DELAY_SEC", "5")
	ours := encodeHandle(&message.Status{Message: message.Message{ID: "a", Topic: topic}}, "broker-a", "a")
	return map[string]*frame{
		"a level":                          with("DELAY", "3").frame(),
		"a level that is no number":        with("DELAY", "3s").frame(),
		"a timer in seconds":               timed.frame(),
		"a timer in milliseconds":          with("TIMER_DELAY_MS", "5").frame(),
		"an instant":                       with("TIMER_DELIVER_MS", "5").frame(),
		"level 0 beside a timer":           with("DELAY", "0", "TIMER_DELIVER_MS", "5").frame(),
		"a new level on a timer that ran":  with("TIMER_DELAY_SEC", "5", "TIMER_OUT_MS", "1", "DELAY", "1").frame(),
		"delayd's delay":                   with("DELAYD_DELAY", "30d").frame(),
		"a cancel":                         with("DELAYD_CANCEL", "a").frame(),
		"a misspelt property":              with("DELAYD_DEALY", "1h").frame(),
		"a property in the wrong case":     with("delayd_at", "2030-01-01T00:00:00Z").frame(),
		"a delayed transaction":            with("TRAN_MSG", "true", "TIMER_DELAY_SEC", "5").frame(),
		"a request with a timer":           with("REPLY_TO_CLIENT", "c", "TIMER_DELAY_SEC", "5").frame(),
		"a batch with one timed member":    batchOf(with(), timed).frame(),
		"such a batch under its own code":  withCode(protocol.RequestSendBatch, batchOf(with(), timed).frame()),
		"a batch with a misspelt property": batchOf(with("Delayd_Delay", "1h")).frame(),
		"a compressed batch":               compressed(batchOf(timed.saying(largeBody))).frame(),
		"a recall of delayd's":             protocol.Recall{Topic: topic, Handle: ours}.Frame(),
	}
}

func passedFrames() map[string]*frame {
	brokers := protocol.RecallHandle{Topic: topic, Broker: "broker-a", DueMs: "1800000000000", UniqueKey: "a"}.Encode()
	return map[string]*frame{
		"a plain send":               with("UNIQ_KEY", "a").frame(),
		"level 0":                    with("DELAY", "0").frame(),
		"a timer that has run":       with("TIMER_DELAY_SEC", "5", "TIMER_OUT_MS", "1").frame(),
		"a timer's deletion":         with("TIMER_DELIVER_MS", "5", "TIMER_DEL_UNIQKEY", "a").frame(),
		"a consumer's retry":         with("DELAY", "3").on("%RETRY%group").frame(),
		"a dead letter":              with("DELAY", "3").on("%DLQ%group").frame(),
		"a system topic":             with("DELAY", "3").on("rmq_sys_wheel_timer").frame(),
		"the relay's inbox":          with("DELAYD_TOPIC", topic, "DELAYD_DELAY", "1h").on("inbox").frame(),
		"a delivery that is sent on": with("DELAYD_ID", "a", "DELAYD_DUE_MS", "1", "DELAY_RESENDS", "1").frame(),
		"a transaction":              with("TRAN_MSG", "true").frame(),
		"a request with a level":     with("REPLY_TO_CLIENT", "c", "DELAY", "1").frame(),
		"a reply":                    withCode(325, with("DELAY", "1").frame()),
		"a value that names a timer": with("note", "TIMER_DELAY_SEC DELAYD_AT").frame(),
		"a plain batch":              batchOf(with(), with().saying("DELAY\x013\x02")).frame(),
		"a plain compressed batch":   compressed(batchOf(with().saying(largeBody))).frame(),
		"a batch that is cut short":  send{isBatch: true, body: "short"}.frame(),
		"a recall of the broker's":   protocol.Recall{Topic: topic, Handle: brokers}.Frame(),
		"a recall with no handle":    protocol.Recall{Topic: topic, Handle: "?"}.Frame(),
	}
}

func TestOnlyWhatIsDelaydsIsTaken(t *testing.T) {
	parker := New(Options{PassTopics: []string{"inbox"}})
	for name, f := range takenFrames() {
		assert.True(t, MayTake(f.Code, headerOf(f), f.Body), name)
		assert.NotNil(t, parker.Take(f), name)
	}
	for name, f := range passedFrames() {
		assert.Nil(t, parker.Take(f), name)
	}
}

func TestMayTakeRulesOutOrdinaryTrafficWithoutAllocating(t *testing.T) {
	plain := with("UNIQ_KEY", "a", "WAIT", "true", "TAGS", "paid")
	for _, f := range []*frame{
		plain.saying("DELAY").frame(),
		compressed(plain.saying(largeBody)).frame(),
		batchOf(plain, plain.saying("DELAY")).frame(),
		{Code: protocol.RequestPull, Fields: protocol.Fields{"topic": "DELAY"}},
	} {
		header := headerOf(f)
		assert.False(t, MayTake(f.Code, header, f.Body), "%s", header)
		assert.Zero(t, testing.AllocsPerRun(10, func() { MayTake(f.Code, header, f.Body) }))
	}
}

func TestMayTakeFindsACompressedBatchInABinaryHeader(t *testing.T) {
	body := []byte(compressed(batchOf(with("DELAY", "1").saying(largeBody))).body)
	assert.True(t, MayTake(protocol.RequestSendCompact, []byte("\x00\x01m\x00\x00\x00\x04true"), body))
	assert.True(t, MayTake(protocol.RequestSend, []byte("\x00\x05batch\x00\x00\x00\x04true"), body))
	assert.False(t, MayTake(protocol.RequestSendCompact, []byte("\x00\x01m\x00\x00\x00\x05false"), body))
}

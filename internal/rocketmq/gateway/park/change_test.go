package park

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

func TestARecalledMessageIsNeverSent(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, pairs := range [][]string{
			{"UNIQ_KEY", "K1", "DELAY", "1"},
			{"UNIQ_KEY", "K2", "TIMER_DELAY_SEC", "1", "__SHARDINGKEY", "a key"},
			{"UNIQ_KEY", "K3", "DELAYD_DELAY", "1s", "DELAYD_ID", "订单 1", "DELAYD_ORDER_KEY", "a key"},
		} {
			handle := r.park(with(pairs...))
			for range 2 {
				r.Equal(protocol.Recalled(pairs[1]), r.recall(handle))
			}
		}
		r.Empty(r.deliverAfter(time.Minute))
	})
}

func TestARecallThatIsTooLateFails(t *testing.T) {
	withRig(t, func(r *rig) {
		handle := r.park(with("DELAY", "1"))
		time.Sleep(2 * time.Second)
		claimed := r.claim()
		r.refused(r.recall(handle), protocol.CodeIllegalOperation, "is being delivered")
		r.NoError(r.ack(claimed))
		r.refused(r.recall(handle), protocol.CodeIllegalOperation, "was delivered")
		time.Sleep(time.Hour)
		r.refused(r.recall(handle), protocol.CodeIllegalOperation, "no longer on record")
		r.Zero(r.LastRefusal(), "these are no one's fault")
	})
}

func TestAHandleNamesOnlyItsOwnMessage(t *testing.T) {
	withRig(t, func(r *rig) {
		old := r.park(with("UNIQ_KEY", "KEY", "DELAY", "1"))
		r.Len(r.deliverAfter(2*time.Second), 1)
		first := r.park(with("UNIQ_KEY", "KEY", "DELAY", "2").saying("first"))
		second := r.park(with("UNIQ_KEY", "KEY", "DELAY", "2").saying("second"))
		r.NotEqual(first, second)
		r.refused(r.recall(old), protocol.CodeIllegalOperation, "not found")
		r.Equal(protocol.Recalled("KEY"), r.recall(second))
		r.Equal([]string{"first"}, bodies(r.deliverAfter(time.Minute)))
	})
}

func TestARequestReachesOnlyItsOwnTopic(t *testing.T) {
	withRig(t, func(r *rig) {
		handle := r.park(with("DELAYD_ID", "a", "DELAY", "1").on("payroll"))
		before := r.get("a")
		r.refused(r.recall(handle), protocol.CodeIllegalOperation, "its own topic")
		r.refused(r.answer(with("DELAYD_CANCEL", "a")), protocol.CodeIllegalOperation, "not found")
		r.refused(r.answer(with("DELAYD_CANCEL", "a", "DELAYD_TOPIC", "payroll")), protocol.CodeIllegalMessage, "DELAYD_TOPIC")
		r.refused(r.answer(with("DELAYD_RESCHEDULE", "a", "DELAY", "2")), protocol.CodeIllegalOperation, "not found")

		// To the store, no topic means every topic.
		anywhere := before
		anywhere.Topic = ""
		nameless := with("DELAYD_CANCEL", "a").frame()
		nameless.Fields["topic"] = ""
		for _, response := range r.answerAll(nameless, protocol.Recall{Handle: encodeHandle(&anywhere, "broker-a", "a")}.Frame()) {
			r.NotEqual(protocol.CodeSuccess, response.Code)
		}
		r.Equal(before, r.get("a"))
	})
}

func TestChangesFindAMessageOnAnyQueue(t *testing.T) {
	withRig(t, func(r *rig) {
		r.park(send{queue: 1, with: []string{"UNIQ_KEY", "KEY", "DELAYD_DELAY", "1h"}})
		time.Sleep(30 * time.Minute)
		r.park(send{queue: 2, body: "new", with: []string{"UNIQ_KEY", "KEY", "DELAYD_REPLACE", "KEY", "DELAYD_DELAY", "2h"}})
		r.Equal(1, r.waiting())
		r.park(send{queue: 3, body: "ignored", with: []string{"DELAYD_RESCHEDULE", "KEY", "TIMER_DELAY_SEC", "5"}})
		r.Equal([]string{"new"}, bodies(r.deliverAfter(6*time.Second)))
		r.refused(r.answer(with("DELAYD_CANCEL", "KEY")), protocol.CodeIllegalOperation, "too late")
		r.refused(r.answer(with("DELAYD_RESCHEDULE", "KEY", "DELAY", "1")), protocol.CodeIllegalOperation, "too late")

		handle := r.park(with("DELAYD_REPLACE", "b", "DELAY", "1"))
		r.Equal(protocol.CodeSuccess, r.recall(handle).Code)
		r.Zero(r.waiting())
	})
}

func TestRequestsAboutOneIDTakeEffectInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		submit := func(id, body string) *frame { return with("DELAYD_ID", id, "DELAY", "1").saying(body).frame() }
		cancel := func(id string) *frame { return with("DELAYD_CANCEL", id).frame() }
		var codes []int
		for _, response := range r.answerAll(
			cancel("a"), submit("a", "cancelled"), submit("b", "replaced"), cancel("a"), submit("a", "a"),
			with("DELAYD_REPLACE", "b", "DELAY", "2").saying("b").frame(), with("DELAYD_RESCHEDULE", "b", "DELAY", "3").frame(),
		) {
			codes = append(codes, response.Code)
		}
		r.Equal([]int{protocol.CodeIllegalOperation, 0, 0, 0, 0, 0, 0}, codes)
		r.Equal([]string{"a"}, bodies(r.deliverAfter(6*time.Second)))
		r.Equal([]string{"b"}, bodies(r.deliverAfter(6*time.Second)))
	})
}

// Applications store handles, so this text must stay readable in every later release.
func TestTheFormatOfAHandle(t *testing.T) {
	encoded := base64.URLEncoding.EncodeToString([]byte("v1 orders broker-a delayd KEY 00AB order 1\n@broker-b:3"))
	stored := message.Status{Message: message.Message{ID: "order 1", Topic: topic, OrderKey: "@broker-b:3"}, DeliveryID: "00AB"}
	require.Equal(t, encoded, encodeHandle(&stored, "broker-a", "KEY"))
	decoded, ok := decodeHandle(encoded)
	require.True(t, ok)
	require.Equal(t, handle{uniqueKey: "KEY", message: stored}, decoded)
}

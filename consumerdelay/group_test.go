package consumerdelay_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestAMemberNamesAGroupThatWasNeverCreatedAndReadsOnceItIs(t *testing.T) {
	const want = "the consumer group audit doesn't exist on the broker devbroker"
	noGroup := func(*frame) *frame { return &frame{Code: 26, Remark: "subscription group [audit] does not exist"} }
	ignored := func(*frame) *frame { return &frame{} }
	for name, heartbeat := range map[string]func(*frame) *frame{"a broker that ignores the member": ignored, "one that lists it": nil} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.intercept(protocol.RequestHeartbeat, heartbeat)
				w.intercept(protocol.RequestPull, noGroup)
				m := w.start("A", delayed(0), nil)
				w.send(0, 3)
				w.pass(5 * time.Second)
				assert.Equal(w, consumerdelay.Unreachable, m.Status().Cause)
				assert.Contains(w, m.Status().Detail, want)
				assert.Contains(w, w.log(), "mqadmin updateSubGroup -n NAMESERVER -c CLUSTER -g audit")
				assert.Less(w, strings.Count(w.log(), "\n"), 3, "it says so once, or once for each queue")
				assert.ErrorIs(w, w.observer.CheckReadable(w.Context(), topic), mqgroup.ErrNoGroup)

				w.intercept(protocol.RequestHeartbeat, nil)
				w.intercept(protocol.RequestPull, nil)
				w.pass(3 * time.Second)
				w.requireEachOnce(3)
				assert.Equal(w, consumerdelay.OnTime, m.Status().Cause)
				assert.NoError(w, w.observer.CheckReadable(w.Context(), topic))
			})
		})
	}
}

func TestALookAtAGroupCreatesNone(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.intercept(protocol.RequestBrokerConfig, func(*frame) *frame { return &frame{Body: []byte("autoCreateSubscriptionGroup=true\n")} })
		w.intercept(protocol.RequestPull, func(request *frame) *frame {
			assert.NotEqual(w, group, request.Fields["consumerGroup"], "a broker would create the group")
			return nil
		})
		_, err := w.observer.Inspect(w.Context(), topic)
		assert.NoError(w, err)
	})
}

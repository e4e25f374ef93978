package park

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/message"
)

// emptyStore accepts every submit at no cost, so that what is measured is this package's own.
type emptyStore struct {
	redisstore.View
	calls int
}

func (s *emptyStore) Within(topicset.Set) *emptyStore { return s }

func (s *emptyStore) SubmitRequests(_ context.Context, requests ...redisstore.Request) []message.Result {
	s.calls++
	results := make([]message.Result, len(requests))
	for i := range requests {
		results[i].Message, results[i].DeliveryID = requests[i].Message, "0123456789ABCDEF0123456789ABCDEF"
	}
	return results
}

const sendsAtOnce = 100

// answerSends returns a function that takes and answers some typical sends of a Java client.
func answerSends(ctx context.Context, store *emptyStore) func() []*frame {
	parker := New(Options{Intake: intake.New(store, intake.Options{}).Within(topicset.All()), Guard: &fakeGuard{}})
	frames, requests := make([]*frame, sendsAtOnce), make([]*Request, sendsAtOnce)
	for i := range frames {
		frames[i] = with("KEYS", "order-1", "UNIQ_KEY", fmt.Sprintf("%032X", i), "WAIT", "true", "TAGS", "unpaid", "TIMER_DELAY_SEC", "1800").frame()
	}
	return func() []*frame {
		for i, f := range frames {
			requests[i] = parker.Take(f)
		}
		return parker.Answer(ctx, guard.Peer{Broker: "broker-a"}, requests)
	}
}

func TestAConnectionsSendsAreStoredInOneCall(t *testing.T) {
	store := emptyStore{View: newRig(t).store.Within(topicset.All())}
	for _, response := range answerSends(t.Context(), &store)() {
		require.Zero(t, response.Code, response.Remark)
	}
	require.Equal(t, 1, store.calls)
}

func BenchmarkAnswer(b *testing.B) {
	answer := answerSends(b.Context(), &emptyStore{View: newRig(b).store.Within(topicset.All())})
	b.ReportAllocs()
	for b.Loop() {
		answer()
	}
}

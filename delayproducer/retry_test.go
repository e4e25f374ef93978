package delayproducer_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/message"
)

func TestARetryOfAMixedBatchDoublesNothing(t *testing.T) {
	for name, fail := range map[string]func(*fakes){
		"delayd's answer is lost": func(f *fakes) { f.submitErr = io.ErrUnexpectedEOF },
		"the broker fails":        func(f *fakes) { f.brokerErr = io.ErrUnexpectedEOF },
	} {
		t.Run(name, func(t *testing.T) {
			p, f := newFakes(t, delayproducer.Options{})
			batch := []*primitive.Message{delayed("a"), newMessage("orders", "b"), delayed("c")}
			fail(f)
			var failed *primitive.SendResult
			for range 2 {
				var err error
				failed, err = p.SendSync(t.Context(), batch...)
				require.ErrorIs(t, err, io.ErrUnexpectedEOF)
				assert.Equal(t, primitive.SendUnknownError, failed.Status)
			}

			f.submitErr, f.brokerErr = nil, nil
			result := must(p.SendSync(t.Context(), batch...))
			require.Len(t, f.stored, 2)
			assert.Len(t, f.sent, 1)
			assert.Equal(t, []string{f.stored[0].ID, "", f.stored[1].ID}, delayproducer.IDs(result))
			assert.Equal(t, delayproducer.IDs(result), delayproducer.IDs(failed))
			assert.Equal(t, delayed("a").GetProperties(), batch[0].GetProperties())
		})
	}
}

func TestABrokersDoubtfulStatusIsPassedOnAndSafeToRetry(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{})
	f.brokerStatus = primitive.SendFlushDiskTimeout
	batch := []*primitive.Message{delayed("a"), newMessage("orders", "b")}
	for range 2 {
		assert.Equal(t, primitive.SendFlushDiskTimeout, must(p.SendSync(t.Context(), batch...)).Status)
	}
	assert.Len(t, f.stored, 1)
}

func TestAMessageThatIsSentAgainAfterASuccessIsANewOne(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{})
	m := delayed("a")
	f.submitErr = io.ErrUnexpectedEOF
	require.Error(t, p.SendOneWay(t.Context(), m))
	f.submitErr = nil
	for range 3 {
		require.NoError(t, p.SendOneWay(t.Context(), m))
	}
	assert.Len(t, f.stored, 3)
}

func TestARetryInAnotherTraceIsStillARetry(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{})
	m := delayed("a")
	m.WithProperty("traceparent", "00-11111111111111111111111111111111-1111111111111111-01")
	f.submitErr = io.ErrUnexpectedEOF
	require.Error(t, p.SendOneWay(t.Context(), m))
	f.submitErr = nil
	m.WithProperty("traceparent", "00-11111111111111111111111111111111-2222222222222222-01")
	m.WithProperty("tracestate", "a=1")
	require.NoError(t, p.SendOneWay(t.Context(), m))
	assert.Len(t, f.stored, 1)
}

func TestAMessageThatIsChangedAfterAFailureIsANewOne(t *testing.T) {
	for name, change := range map[string]func(*primitive.Message){
		"topic":    func(m *primitive.Message) { m.Topic = "other" },
		"body":     func(m *primitive.Message) { m.Body[0]++ },
		"level":    func(m *primitive.Message) { m.WithDelayTimeLevel(17) },
		"tag":      func(m *primitive.Message) { m.WithTag("other") },
		"keys":     func(m *primitive.Message) { m.WithKeys([]string{"other"}) },
		"property": func(m *primitive.Message) { m.WithProperty("order", "other") },
		"id":       func(m *primitive.Message) { delayproducer.WithID(m, "other") },
	} {
		p, f := newFakes(t, delayproducer.Options{})
		m := delayed("a")
		f.submitErr = io.ErrUnexpectedEOF
		require.Error(t, p.SendOneWay(t.Context(), m))
		f.submitErr = nil
		change(m)
		require.NoError(t, p.SendOneWay(t.Context(), m))
		assert.Len(t, f.stored, 2, name)
	}
}

// unsettled answers with a conflict until a time.
type unsettled struct{ until time.Time }

func (u unsettled) SubmitBatch(context.Context, []message.Message) []message.Result {
	if time.Now().Before(u.until) {
		return []message.Result{{Err: message.ErrConflict}}
	}
	return []message.Result{{}}
}

func TestAMessageThatIsSentBackWaitsAMomentForItsDeliveryToBeRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := func(settlesIn time.Duration, properties ...string) error {
			p := must(delayproducer.New(&fakes{}, unsettled{time.Now().Add(settlesIn)}, delayproducer.Options{}))
			return p.SendOneWay(t.Context(), delayproducer.WithID(newMessage("orders", "a", properties...).WithDelayTimeLevel(1), "4711"))
		}
		assert.NoError(t, send(time.Second, message.PropertyDueMs, "1"))
		assert.ErrorIs(t, send(time.Hour, message.PropertyDueMs, "1"), message.ErrConflict)
		assert.ErrorIs(t, send(time.Second), message.ErrConflict)
	})
}

package dispatch_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// named is a destination that shows its name in every answer.
type named string

func (n named) Check(*message.Message) error { return errors.New(string(n)) }
func (n named) Capacity(string) int          { return len(n) }

func (n named) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	report(message.Outcome{Verdict: message.Accepted, Endpoint: string(n)}, keyorder.All(batch)...)
}

func TestTheFirstRouteThatMatchesTakesATopic(t *testing.T) {
	router, err := dispatch.NewRouter(
		dispatch.Route{Topics: []string{"orders", "a|b%", "a.b"}, Destination: named("exact")},
		dispatch.Route{Topics: []string{"orders*", "*-eu-*"}, Destination: named("pattern")},
		dispatch.Route{Topics: []string{"*"}, Destination: named("rest")},
	)
	require.NoError(t, err)
	for topic, want := range map[string]string{
		"orders": "exact", "a|b%": "exact", "a.b": "exact", "axb": "rest", "orders-eu": "pattern", "mail-eu-1": "pattern", "-eu-": "pattern",
		"Orders": "rest", "my-orders": "rest", "a": "rest",
	} {
		assert.EqualError(t, router.Check(&message.Message{Topic: topic}), want, topic)
		assert.Equal(t, len(want), router.Capacity(topic), topic)
		assert.Equal(t, want, sendtest.Send(t, router, sendtest.Unkeyed(topic, 1))[0].Endpoint, topic)
	}
}

func TestATopicWithNoRouteIsRefusedAtSubmitAndWaitsIfStored(t *testing.T) {
	router, err := dispatch.NewRouter(dispatch.Route{Topics: []string{"orders"}, Destination: named("only")})
	require.NoError(t, err)

	var invalid *message.InvalidError
	require.ErrorAs(t, router.Check(&message.Message{Topic: "mail"}), &invalid)
	assert.Equal(t, "topic", invalid.Field)

	assert.Positive(t, router.Capacity("mail"), "or its messages would never show why they wait")
	outcomes := sendtest.Send(t, router, sendtest.Batch("mail", "k", "k", ""))
	assert.Equal(t, []message.Verdict{message.Unavailable, message.Skipped, message.Unavailable}, sendtest.Verdicts(outcomes))
	assert.ErrorContains(t, outcomes[0].Err, `no route matches the topic "mail"`)
	assert.False(t, outcomes[0].MaybeSent)
}

func TestABadRouteIsRefusedWithItsNumber(t *testing.T) {
	_, err := dispatch.NewRouter()
	require.ErrorContains(t, err, "there is no route")

	good := dispatch.Route{Topics: []string{"orders"}, Destination: named("x")}
	for cause, route := range map[string]dispatch.Route{
		"it has no destination":         {Topics: []string{"*"}},
		"it has no topics":              {Destination: named("x")},
		`no topic can match ""`:         {Topics: []string{""}, Destination: named("x")},
		`no topic can match "orders/*"`: {Topics: []string{"orders/*"}, Destination: named("x")},
		`no topic can match "[a-z]?"`:   {Topics: []string{"[a-z]?"}, Destination: named("x")},
	} {
		_, err := dispatch.NewRouter(good, route)
		assert.ErrorContains(t, err, "route 2: "+cause)
	}
}

package message_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

type change func(*message.Message)

func validate(c change) error {
	m := message.Message{Topic: "orders", Due: message.After(time.Second)}
	c(&m)
	return m.Validate()
}

func requireInvalid(t *testing.T, err error, field, cause string) (tooLarge bool) {
	t.Helper()
	var invalid *message.InvalidError
	require.ErrorAs(t, err, &invalid, "%s: %s", field, cause)
	assert.Equal(t, field, invalid.Field)
	assert.Contains(t, invalid.Detail, cause)
	return invalid.TooLarge
}

func topic(s string) change    { return func(m *message.Message) { m.Topic = s } }
func id(s string) change       { return func(m *message.Message) { m.ID = s } }
func orderKey(s string) change { return func(m *message.Message) { m.OrderKey = s } }
func room(s string) change     { return func(m *message.Message) { m.Room = s } }
func tag(s string) change      { return func(m *message.Message) { m.Tag = s } }
func key(s string) change      { return func(m *message.Message) { m.Keys = []string{"fine", s} } }
func due(d message.Due) change { return func(m *message.Message) { m.Due = d } }

func sourceID(s string) change     { return func(m *message.Message) { m.SourceID = s } }
func queue(q message.Queue) change { return func(m *message.Message) { m.Queue = q } }

func ttl(d time.Duration) change { return func(m *message.Message) { m.TTL = d } }

func property(name, value string) change {
	return func(m *message.Message) { m.Properties = map[string]string{name: value} }
}

func TestEachLimitAdmitsItsValueAndNamesItselfPastIt(t *testing.T) {
	text := func(set func(string) change) func(int) change {
		return func(n int) change { return set(strings.Repeat("a", n)) }
	}
	for _, limit := range []struct {
		field    string
		most     int
		tooLarge bool
		sized    func(int) change
	}{
		{"topic", message.MaxTopicBytes, false, text(topic)},
		{"id", message.MaxIDBytes, false, text(id)},
		{"order_key", message.MaxOrderKeyBytes, false, text(orderKey)},
		{"room", message.MaxRoomBytes, false, text(room)},
		{"tag", message.MaxTagBytes, false, text(tag)},
		{"source_id", message.MaxSourceIDBytes, false, text(sourceID)},
		{"queue.broker", message.MaxQueueNameBytes, false, text(func(s string) change { return queue(message.Queue{Broker: s}) })},
		{"queue.cluster", message.MaxQueueNameBytes, false, text(func(s string) change { return queue(message.Queue{Cluster: s, Broker: "b"}) })},
		{"keys", message.MaxKeyBytes, false, func(n int) change { return key(strings.Repeat("k", n-len("fine"))) }},
		{"keys", message.MaxKeys, false, func(n int) change {
			return func(m *message.Message) { m.Keys = slices.Repeat([]string{"k"}, n) }
		}},
		{"body", message.MaxBodyBytes, true, func(n int) change {
			return func(m *message.Message) { m.Body = make([]byte, n) }
		}},
		{"properties", message.MaxPropertyBytes, true, func(n int) change { return property("p", strings.Repeat("v", n-1)) }},
		{"properties", message.MaxProperties, true, func(n int) change {
			return func(m *message.Message) {
				m.Properties = map[string]string{}
				for i := range n {
					m.Properties[strconv.Itoa(i)] = "v"
				}
			}
		}},
	} {
		require.NoError(t, validate(limit.sized(limit.most)), limit.field)
		tooLarge := requireInvalid(t, validate(limit.sized(limit.most+1)), limit.field, "limit of "+strconv.Itoa(limit.most))
		assert.Equal(t, limit.tooLarge, tooLarge, limit.field)
	}
}

func TestWhatCouldNeverBeDeliveredIsRefusedWithItsFieldAndCause(t *testing.T) {
	for _, rule := range []struct {
		field, cause string
		changes      []change
	}{
		{"topic", "missing", []change{topic("")}},
		{"topic", "ASCII letters", []change{topic("a/b"), topic("a*"), topic("a b"), topic("订单"), topic("a{b}"), topic("\xff")}},
		{"topic", "URL", []change{topic("."), topic("..")}},
		{"id", "URL", []change{id("."), id(".."), id("/")}},
		{"id", "printable", []change{id("a\n"), id("\x00"), id("\x7f"), id("\u0085"), id("\xff")}},
		{"id", "129 bytes", []change{id(strings.Repeat("订", 43))}},
		{"order_key", "printable", []change{orderKey("a\x00b"), orderKey("\xff")}},
		{"room", "printable", []change{room("a\tb")}},
		{"tag", "printable", []change{tag("a\x01")}},
		{"source_id", "printable", []change{sourceID("a\x01")}},
		{"queue", "names no broker", []change{queue(message.Queue{ID: 3}), queue(message.Queue{Cluster: "hz"})}},
		{"queue", "out of range", []change{queue(message.Queue{Broker: "b", ID: -1})}},
		{"queue.broker", "printable", []change{queue(message.Queue{Broker: "a\x00b"})}},
		{"keys", "printable", []change{key("a\x02")}},
		{"keys", "empty", []change{key("")}},
		{"properties", "empty", []change{property("", "v")}},
		{"properties", "UTF-8", []change{property("\xff", "v"), property("p", "\xff")}},
		{"properties", "reserved", []change{property(message.PropertyID, "x"), property(message.PropertyDueMs, "1"), property("DELAYD_X", "x")}},
		{"ttl", "above zero", []change{ttl(-1), ttl(message.MaxDelay + 1)}},
		{"delay", "no due time", []change{due(message.Due{})}},
		{"delay", "negative", []change{due(message.After(-1))}},
		{"delay", "100 years", []change{due(message.After(message.MaxDelay + 1))}},
		{"at", "before 1970", []change{due(message.At(time.Time{})), due(message.At(time.Unix(-1, 0)))}},
		{"at", "100 years", []change{due(message.At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))}},
	} {
		for _, c := range rule.changes {
			requireInvalid(t, validate(c), rule.field, rule.cause)
		}
	}
}

func TestUnusualButDeliverableMessagesAreValid(t *testing.T) {
	for i, c := range []change{
		topic("a-Z_0%|"), id("a{b}c"), id("a/b"), id("50%"), id("订单 7"), id("../x"), id("..."), orderKey("用户 1"),
		tag("two words"), key("订单"), property("delay", "line\nbreak"), ttl(message.MaxDelay),
		due(message.After(0)), due(message.After(message.MaxDelay)), due(message.At(time.Unix(0, 0))),
	} {
		assert.NoError(t, validate(c), "case %d", i)
	}
}

func TestWhatOnlySomeDestinationRefusesIsValid(t *testing.T) {
	for i, c := range []change{
		topic("orders.created"), topic("..."), topic("TBW102"), tag("a||b"), tag(" a "), tag("订单超时"), key("a b"),
		property("DELAY", "3"), property("p", ""), property("p\x01", "a\x02"),
	} {
		assert.NoError(t, validate(c), "case %d", i)
	}
}

func TestAnInstantMayBeAHundredYearsAwayAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		last := time.Now().Add(message.MaxDelay)
		require.NoError(t, message.At(last).Validate())
		requireInvalid(t, message.At(last.Add(time.Millisecond)).Validate(), "at", "100 years")
	})
}

func TestADueIsEitherADelayOrAnInstant(t *testing.T) {
	instant := time.Unix(1798761600, 0)
	delay, isDelay := message.After(time.Minute).Delay()
	at, isInstant := message.At(instant).Time()
	assert.True(t, isDelay && isInstant)
	assert.Equal(t, time.Minute, delay)
	assert.Equal(t, instant, at)

	_, isDelay = message.At(instant).Delay()
	_, isInstant = message.After(time.Minute).Time()
	assert.False(t, isDelay || isInstant)
}

func TestARefFollowsTheRulesOfIDsAndOrderKeys(t *testing.T) {
	require.NoError(t, message.ByID("a/b").Validate())
	requireInvalid(t, message.ByID("").Validate(), "id", "empty")
	requireInvalid(t, message.ByID("..").Validate(), "id", "URL")
	requireInvalid(t, message.Ref{ID: "a", OrderKey: "\n"}.Validate(), "order_key", "printable")
}

func TestNewIDsAreValidAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for range 1000 {
		id := message.NewID()
		require.NoError(t, message.ByID(id).Validate())
		seen[id] = true
	}
	assert.Len(t, seen, 1000)
}

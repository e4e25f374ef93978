package overview_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/redisstore"
)

func summary(t *testing.T, owners []string, reports map[string][]byte) string {
	t.Helper()
	text, err := json.Marshal(overview.Summarize(redisstore.Overview{Namespace: "shop", Now: time.UnixMilli(7), Owners: owners, Reports: reports}))
	require.NoError(t, err)
	return string(text)
}

func TestTheNodesReportsAddUp(t *testing.T) {
	got := summary(t, []string{"B", "", "A", "B", "embedded"}, map[string][]byte{
		"A": []byte(`{"host":"a","listen":":1","room":"hz","version":"v1","started_at_ms":5,"clock_skew_ms":-3,"of a later release":1,
			"rates":{"accepted":1,"delivered":2},"lateness":[{"up_to_ms":1,"count":50},{"up_to_ms":5,"count":48}],
			"brokers":[{"cluster":"c","name":"y","up":true,"failures":1},{"cluster":"c","name":"x","up":true}]}`),
		"B": []byte(`{"host":"b","listen":":2","version":"v1","started_at_ms":6,
			"rates":{"accepted":0.5,"cancelled":4,"failed":3},"lateness":[{"up_to_ms":250,"count":1},{"up_to_ms":5000,"count":1}],
			"brokers":[{"cluster":"c","name":"y","up":false,"failures":2}]}`),
		"embedded": nil,
		"garbled":  []byte(`{"host":`),
	})
	assert.JSONEq(t, `{"now_ms":7,"namespace":"shop","shards":5,"unowned_shards":[1],"window_ms":30000,
		"rates":{"accepted":1.5,"cancelled":4,"delivered":2,"failed":3},
		"lateness":{"count":100,"p50_ms":1,"p99_ms":250},
		"nodes":[
			{"id":"A","shards":[2],"host":"a","listen":":1","room":"hz","version":"v1","started_at_ms":5,"clock_skew_ms":-3,
				"rates":{"accepted":1,"cancelled":0,"delivered":2,"failed":0}},
			{"id":"B","shards":[0,3],"host":"b","listen":":2","version":"v1","started_at_ms":6,"clock_skew_ms":0,
				"rates":{"accepted":0.5,"cancelled":4,"delivered":0,"failed":3}},
			{"id":"embedded","shards":[4]},
			{"id":"garbled","shards":[]}],
		"brokers":[
			{"cluster":"c","name":"x","up":true,"down_for":[],"failures":0},
			{"cluster":"c","name":"y","up":false,"down_for":["B"],"failures":3}]}`, got)
}

func TestWithNoNodeTheListsAreEmptyAndNotNull(t *testing.T) {
	assert.JSONEq(t, `{"now_ms":7,"namespace":"shop","shards":1,"unowned_shards":[0],"window_ms":30000,
		"rates":{"accepted":0,"cancelled":0,"delivered":0,"failed":0},"nodes":[],"brokers":[]}`, summary(t, []string{""}, nil))
}

package rocketmq

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALayoutFollowsItsRoute(t *testing.T) {
	const nowMs, maxWait = 1_000_000, time.Minute
	a, b, c := layoutEntry{Broker: "a", Queues: 4}, layoutEntry{Broker: "b", Queues: 8}, layoutEntry{Broker: "c", Queues: 4}
	absent := func(s layoutEntry, d time.Duration) layoutEntry {
		s.AbsentSinceMs = nowMs - d.Milliseconds()
		return s
	}
	failingFor := func(broker string) time.Duration { return map[string]time.Duration{"c": time.Second}[broker] }
	for name, test := range map[string]struct{ old, present, want layout }{
		"the first route":                  {nil, layout{a, b}, layout{a, b}},
		"a broker joins":                   {layout{b}, layout{a, b}, layout{a, b}},
		"a broker gets more queues":        {layout{a}, layout{{Broker: "a", Queues: 6}}, layout{{Broker: "a", Queues: 6}}},
		"a broker leaves":                  {layout{a, b}, layout{b}, layout{absent(a, 0), b}},
		"it had been failing":              {layout{b, c}, layout{b}, layout{b, absent(c, time.Second)}},
		"it is still expected":             {layout{absent(a, maxWait-time.Millisecond), b}, layout{b}, layout{absent(a, maxWait-time.Millisecond), b}},
		"its keys have stopped waiting":    {layout{absent(a, maxWait), b}, layout{b}, layout{absent(a, maxWait), b}},
		"it is given up":                   {layout{absent(a, keepAbsentFor), b}, layout{b}, layout{b}},
		"it returns":                       {layout{absent(a, time.Second), b}, layout{a, b}, layout{a, b}},
		"the last brokers are kept":        {layout{absent(a, maxWait), b}, nil, layout{absent(a, maxWait), absent(b, 0)}},
		"the first is back after none":     {layout{absent(a, time.Hour), absent(b, time.Hour)}, layout{a}, layout{a, absent(b, maxWait-registrationWindow)}},
		"other brokers have replaced them": {layout{a, b}, layout{c}, layout{c}},
	} {
		assert.Equal(t, test.want, test.old.next(test.present, time.UnixMilli(nowMs), maxWait, failingFor), name)
	}
}

func TestALayoutIsStoredAsItAlwaysWas(t *testing.T) {
	const stored = `[{"broker":"hz@a","queues":4,"away_since_ms":1798761600000},{"broker":"sh@b","queues":8},{"broker":"c","queues":4,"uncreated":true}]`
	want := layout{{"hz@a", 4, 1798761600000, false}, {"sh@b", 8, 0, false}, {"c", 4, 0, true}}
	var got layout
	require.NoError(t, json.Unmarshal([]byte(stored), &got))
	assert.Equal(t, want, got)
	written, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))
}

// fixedMemory always holds one layout.
type fixedMemory struct {
	noMemory
	layout string
}

func (m fixedMemory) LoadLayout(context.Context, string) ([]byte, error) {
	return []byte(m.layout), nil
}

func TestTheMemoryBeatsANodesOwnLayoutUnlessThatCouldNotBeSaved(t *testing.T) {
	r := newRoute(&Cluster{}, "orders", &Options{Memory: fixedMemory{layout: `[{"broker":"shared","queues":1}]`}})
	for unsaved, want := range map[bool]string{false: "shared", true: "own"} {
		known, _, err := r.load(t.Context(), &view{layout: layout{{Broker: "own", Queues: 1}}, unsaved: unsaved})
		require.NoError(t, err)
		assert.Equal(t, layout{{Broker: want, Queues: 1}}, known)
	}
}

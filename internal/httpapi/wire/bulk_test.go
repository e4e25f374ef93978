package wire_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// A filter that was dropped on the way would cancel more than was asked.
func TestEveryFieldOfAQueryReachesTheNode(t *testing.T) {
	t.Parallel()
	at := time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
	query := message.Query{
		Topic: "orders", State: message.Dead, Reason: message.ReasonExpired, Search: `a"b`, IDPrefix: "订单", OrderKey: new(""), Key: "k", Tag: "t",
		DueAfter: at, DueBefore: at.Add(1), CreatedAfter: at.Add(2), CreatedBefore: at.Add(3), Limit: 7, Cursor: "c",
	}
	for field, value := range reflect.ValueOf(query).Fields() {
		assert.False(t, value.IsZero(), "this test must set %s", field.Name)
	}
	for _, cancel := range []wire.BulkCancel{
		{Query: &query, BulkOptions: message.BulkOptions{DryRun: true}},
		{IDs: []string{"a", `b"`}, BulkOptions: message.BulkOptions{Force: true, Topic: "orders"}},
	} {
		got, err := wire.DecodeBulkCancel(wire.AppendBulkCancel(nil, cancel))
		require.NoError(t, err)
		assert.Equal(t, cancel, got)
	}

	listed, err := wire.DecodeFilters(wire.EncodeFilters(&query))
	require.NoError(t, err)
	listed.Limit, listed.Cursor = query.Limit, query.Cursor
	assert.Equal(t, query, listed)
}

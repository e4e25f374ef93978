package httpapi

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/access"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
)

func TestATopicIsPausedLimitedAndResumed(t *testing.T) {
	withNode(t, func(n *node) {
		answers := func(want, call, body string) { assert.JSONEq(n, want, n.expect(200, call, body).Body.String()) }
		answers(`{"topic":"a|b","paused":true,"per_second":0}`, "POST /v1/topics/a%7Cb/pause", "")
		answers(`{"topic":"a|b","paused":true,"per_second":0.5}`, "PUT /v1/topics/a%7Cb/limit", "{\"per_second\": 5e-1}\r\n")
		answers(`{"topic":"a|b","paused":false,"per_second":0.5}`, "POST /v1/topics/a%7Cb/resume", "")
		answers(`{"scheduled":0,"due":0,"delivering":0,"dead":0,"topics":{},"controls":{"a|b":{"paused":false,"per_second":0.5}}}`,
			"GET /v1/stats", "")
		answers(`{"topic":"a|b","paused":false,"per_second":0}`, "PUT /v1/topics/a%7Cb/limit", `{"per_second":0}`)
		assert.NotContains(n, n.expect(200, "GET /v1/stats", "").fields, "controls")
	})
}

func TestATopicMayHoldADot(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(newToken("events", access.Admin, "orders.*"))
		n.as(newToken("events", access.Admin, "orders.*")).expect(201, "POST /v1/messages", messageOn("orders.created", "o1"))
		n.expect(201, "PUT /v1/schedules/s", `{"cron":"@daily","message":{"topic":"orders.created","body":"hi"}}`)
		assert.Len(n, n.expect(200, "GET /v1/messages?topic=orders.created", "").fields["messages"], 1)
		assert.Equal(n, "orders.created", n.expect(200, "POST /v1/topics/orders.created/pause", "").fields["topic"])
		n.expect(403, "POST /v1/messages", messageOn("orders-created", "o1")) // A pattern's dot is no wildcard.
	})
}

func TestABadLimitIsRefusedWithItsCause(t *testing.T) {
	withNode(t, func(n *node) {
		for body, detail := range map[string]string{
			`{}`: "missing", `[1]`: "missing", `{"per_second":"5"}`: "no quotes", `{"per_second":null}`: "must be a number",
			`{"per_second":-1}`: "out of range", `{"per_second":2e6}`: "out of range", `{"perSecond":1}`: "per_second",
			`{"per_second":1,"per_second":2}`: "twice",
		} {
			n.expectProblem(400, "invalid_field", detail, "PUT /v1/topics/orders/limit", body)
		}
		n.expectProblem(400, "invalid_json", "malformed", "PUT /v1/topics/orders/limit", `{"per_second":1`)
		n.expectProblem(400, "invalid_field", "topic", "POST /v1/topics/a%20b/pause", "")
		assert.NotContains(n, n.expect(200, "GET /v1/stats", "").fields, "controls")
	})
}

func TestAQuotaIs429WithRetryAfter(t *testing.T) {
	withNode(t, func(n *node) {
		var err error
		n.store, err = whole.Open(n.Context(), redistest.Client(n, n.redis), redisstore.Options{
			Quota: func(string) redisstore.Quota { return redisstore.Quota{MaxWaiting: 1} },
		})
		require.NoError(n, err)
		n.useTokens()
		n.submit()
		assert.NotEmpty(n, n.expectProblem(429, "quota_exceeded", "max-waiting", "POST /v1/messages", order()).Header().Get("Retry-After"))
		assert.Equal(n, 1, n.counts().Scheduled)
	})
}

func TestADamagedRecordSaysSo(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"x"`)
		for _, key := range n.redis.Keys() {
			if n.redis.HGet(key, "x") != "" {
				n.redis.HSet(key, "x", "junk")
			}
		}
		n.expectProblem(500, "corrupt", "dead letter when it is due", "GET /v1/messages/x", "")
	})
}

package httpapi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAChangeByIDKeepsAMessageOnItsQueue(t *testing.T) {
	const pinned = `"queue":{"cluster":"hz","broker":"broker-a","id":3}`
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`, `"source_id":"7F00"`, pinned)
		for _, step := range []struct{ call, body string }{
			{"PATCH /v1/messages/o1", `{"delay":"2h"}`},
			{"PATCH /v1/messages/o1?topic=orders&order_key=", `{"delay":"3h"}`},
			{"PUT /v1/messages/o1", order()},
			{"PUT /v1/messages/o1?order_key=", order()},
			{"PUT /v1/messages/o1", order(`"order_key":"@broker-a:3"`, pinned)},
			{"PUT /v1/messages/o1", order(`"queue":{"broker":"broker-b","id":0}`)},
		} {
			answer := n.expect(200, step.call, step.body)
			assert.Contains(n, answer.Body.String(), pinned, step.call)
			assert.Equal(n, "@broker-a:3", answer.fields["order_key"], step.call)
			assert.Len(n, n.expect(200, "GET /v1/messages", "").fields["messages"], 1, step.call)
		}
	})
}

func TestAScheduleRefusesASourceID(t *testing.T) {
	withNode(t, func(n *node) {
		n.expectProblem(400, "invalid_field", "source_id: each tick gives its message an id", "PUT /v1/schedules/s",
			`{"cron":"@daily","message":{"topic":"orders","source_id":"7F00"}}`)
	})
}

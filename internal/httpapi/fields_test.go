package httpapi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryLabelSurvivesEveryCall(t *testing.T) {
	const labels = `"tag":"paid","keys":["a","订单"],"properties":{"q":"x=1&y"},"flag":-2147483648`
	withNode(t, func(n *node) {
		tick := `{"topic":"orders","body":"hi",` + labels + `}`
		for _, step := range []struct {
			status     int
			call, body string
		}{
			{201, "POST /v1/messages", order(`"id":"o1"`, labels)},
			{200, "GET /v1/messages/o1", ""},
			{200, "PATCH /v1/messages/o1", `{"delay":"1h"}`},
			{200, "GET /v1/messages", ""},
			{200, "PUT /v1/messages/o1", order(labels)},
			{200, "DELETE /v1/messages/o1", ""},
			{200, "POST /v1/messages/batch", batch(order(labels))},
			{201, "PUT /v1/schedules/s", `{"cron":"@daily","message":` + tick + `}`},
			{200, "GET /v1/schedules/s", ""},
			{200, "GET /v1/schedules", ""},
			{200, "POST /v1/schedules/s/run", ""},
		} {
			assert.Contains(n, n.expect(step.status, step.call, step.body).Body.String(), labels, step.call)
		}
	})
}

func TestAFlagThatIsNoInt32IsRefused(t *testing.T) {
	withNode(t, func(n *node) {
		for _, flag := range []string{"2147483648", "-2147483649", "1.5", `"7"`, "true"} {
			n.expectProblem(400, "invalid_field", "flag: it must be a whole number", "POST /v1/messages", order(`"flag":`+flag))
		}
		assert.EqualValues(n, 7, n.submit(`"flag":7.0`).fields["flag"])
		assert.NotContains(n, n.submit(`"flag":0`).fields, "flag")
	})
}

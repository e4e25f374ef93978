package httpapi

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
)

func TestEveryCallAnswersWithAMessagesMetadata(t *testing.T) {
	const metadata = `"tag":"paid","keys":["a","订单"],"properties":{"q":"x=1&y"},"flag":-2147483648`
	withNode(t, func(n *node) {
		tick := `{"topic":"orders","body":"hi",` + metadata + `}`
		for _, step := range []struct {
			status     int
			call, body string
		}{
			{201, "POST /v1/messages", order(`"id":"o1"`, metadata)},
			{200, "GET /v1/messages/o1", ""},
			{200, "PATCH /v1/messages/o1", `{"delay":"1h"}`},
			{200, "GET /v1/messages", ""},
			{200, "PUT /v1/messages/o1", order(metadata)},
			{200, "DELETE /v1/messages/o1", ""},
			{200, "POST /v1/messages/batch", batch(order(metadata))},
			{201, "PUT /v1/schedules/s", `{"cron":"@daily","message":` + tick + `}`},
			{200, "GET /v1/schedules/s", ""},
			{200, "GET /v1/schedules", ""},
			{200, "POST /v1/schedules/s/run", ""},
		} {
			assert.Contains(n, n.expect(step.status, step.call, step.body).Body.String(), metadata, step.call)
		}
	})
}

// jsonNames returns the names of the fields that a message has in a request.
func jsonNames(t *testing.T, m message.Message) []string {
	var fields map[string]any
	require.NoError(t, json.Unmarshal(wire.AppendMessage(nil, &m), &fields))
	return slices.Sorted(maps.Keys(fields))
}

func TestOpenAPIAndTheConsoleHaveEveryField(t *testing.T) {
	request := jsonNames(t, messagetest.Full())
	require.Len(t, request, len(messagetest.Fields()), "a field of message.Message has no JSON; add it to wire/fields.go")
	without := func(names ...string) []string {
		return slices.DeleteFunc(slices.Clone(request), func(name string) bool { return slices.Contains(names, name) })
	}
	doc, err := document()
	require.NoError(t, err)
	for schema, names := range map[string][]string{"NewMessage": request, "Message": without("delay"), "ScheduleMessage": without("delay", "id", "source_id")} {
		for _, name := range names {
			assert.NotNil(t, doc.Components.Schemas[schema].Value.Properties[name], "openapi.json: %s lacks %s", schema, name)
		}
	}

	script, err := os.ReadFile("console/assets/messages.js")
	require.NoError(t, err)
	shown := regexp.MustCompile(`function fieldFacts\(.*`).Find(script)
	for _, name := range without("delay", "id", "body") { // A message's page shows these three apart.
		assert.Regexp(t, `\b`+name+`\b`, string(shown), "the console doesn't show %s", name)
	}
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

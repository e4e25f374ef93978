package httpapi

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/message"
)

func TestOneIDServesSeveralTopics(t *testing.T) {
	withNode(t, func(n *node) {
		n.expect(201, "POST /v1/messages", messageOn("remind", "4711"))
		n.expect(201, "POST /v1/messages", messageOn("close", "4711"))
		n.expectProblem(409, "ambiguous_id", "topic", "GET /v1/messages/4711", "")
		n.expectProblem(409, "ambiguous_id", "topic", "PATCH /v1/messages/4711", `{"delay":"0s"}`)
		n.expectProblem(409, "ambiguous_id", "topic", "DELETE /v1/messages/4711?order_key=", "")
		assert.Contains(n, n.expect(200, "POST /v1/messages/cancel", `{"ids":["4711"]}`).Body.String(), "ambiguous_id")
		n.expect(404, "DELETE /v1/messages/4711?topic=other", "")
		assert.Equal(n, message.Counts{Scheduled: 2}, n.counts())

		closing := n.expect(200, "GET /v1/messages/4711?topic=close", "").fields
		assert.Equal(n, "close", closing["topic"])
		assert.Equal(n, "remind", n.expect(200, "PATCH /v1/messages/4711?topic=remind", `{"delay":"2h"}`).fields["topic"])
		assert.Equal(n, "remind", n.expect(200, "PUT /v1/messages/4711", messageOn("remind", "4711")).fields["topic"])
		assert.Equal(n, "cancelled", n.expect(200, "DELETE /v1/messages/4711?topic=remind", "").fields["state"])
		assert.Equal(n, closing, n.expect(200, "GET /v1/messages/4711", "").fields, "it is the only live one")

		n.expect(201, "PUT /v1/messages/4711?topic=remind", messageOn("remind", "4711"))
		assert.EqualValues(n, 1, n.expect(200, "POST /v1/messages/cancel", `{"ids":["4711"],"topic":"close"}`).fields["cancelled"])
		assert.Equal(n, "remind", n.expect(200, "GET /v1/messages/4711", "").fields["topic"])
	})
}

func TestAPutTakesNoOrderKeyFromAnotherTopic(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"4711"`, `"order_key":"theirs"`)
		assert.NotContains(n, n.expect(201, "PUT /v1/messages/4711", messageOn("close", "4711")).fields, "order_key")
		assert.Equal(n, "theirs", n.expect(200, "PUT /v1/messages/4711", order()).fields["order_key"])
	})
}

func TestABadTopicBesideAnIDChangesNothing(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		n.as(adminToken).submit(`"id":"o1"`)
		for method, body := range map[string]string{"GET": "", "PUT": order(), "PATCH": `{"delay":"0s"}`, "DELETE": ""} {
			n.as(adminToken).expectProblem(400, "invalid_field", "no value", method+" /v1/messages/o1?topic=", body)
			n.expectProblem(400, "invalid_field", "topic", method+" /v1/messages/o1?topic=a*b", body)
			n.as(mailToken).expectProblem(403, "forbidden", "only mail-*, sms", method+" /v1/messages/o1?topic=orders", body)
		}
		n.expectProblem(403, "forbidden", "only mail-*, sms", "POST /v1/messages/cancel", `{"ids":["o1"],"topic":"orders"}`)
		n.as(adminToken).expectProblem(400, "invalid_field", "no value", "POST /v1/messages/cancel", `{"ids":["o1"],"topic":""}`)
		n.expectProblem(400, "invalid_field", "in the filter", "POST /v1/messages/cancel", `{"filter":{"topic":"orders"},"topic":"sms"}`)
		n.expectProblem(400, "invalid_field", "can't change its topic", "PUT /v1/messages/o1?topic=orders", messageOn("sms", "o1"))
		assert.Equal(n, message.Counts{Scheduled: 1}, n.counts())
	})
}

func TestOnlyARetryIsADuplicate(t *testing.T) {
	withNode(t, func(n *node) {
		const soon, late = `{"topic":"orders","id":"o1","body":"hi","delay":"5s"}`, `{"topic":"orders","id":"o1","body":"hi","delay":"72h"}`
		first := n.expect(201, "POST /v1/messages", soon).fields
		time.Sleep(3 * time.Second)
		assert.Equal(n, first["delivery_id"], n.expect(200, "POST /v1/messages", soon).fields["delivery_id"])
		n.expectProblem(409, "id_conflict", "PUT", "POST /v1/messages", late)
		assert.ErrorIs(n, n.submitBatch(late)[0].Err, message.ErrConflict)
		assert.Equal(n, first, n.expect(200, "GET /v1/messages/o1", "").fields)
		assert.Equal(n, msFromNow(72*time.Hour), n.expect(200, "PUT /v1/messages/o1", late).fields["due_at_ms"]) //nolint:testifylint // Whole milliseconds.
	})
}

func TestAnIDThatHasEndedCanBeUsedAgain(t *testing.T) {
	for state, end := range map[string]func(*node){
		"cancelled": func(n *node) { n.expect(200, "DELETE /v1/messages/o1", "") },
		"delivered": func(n *node) { n.settleAll(deliver) },
	} {
		withNode(t, func(n *node) {
			first := n.submit(`"id":"o1"`).fields
			end(n)
			assert.Equal(n, state, n.expect(200, "POST /v1/messages", order(`"id":"o1"`)).fields["state"], "a late retry revives nothing")

			second := n.expect(201, "POST /v1/messages", `{"topic":"orders","id":"o1","body":"hi","delay":"1s"}`).fields
			assert.NotEqual(n, first["delivery_id"], second["delivery_id"])
			n.settleAll(deliver)
			receipt := n.expect(200, "GET /v1/messages/o1", "").fields
			assert.Equal(n, []any{"delivered", second["delivery_id"]}, []any{receipt["state"], receipt["delivery_id"]})
		})
	}
}

// tenantSession makes every kind of call on the id o1 as the holder of mailToken, and returns the answers.
// meanwhile runs before each call.
func (n *node) tenantSession(meanwhile func()) (answers []string) {
	mail := messageOn("sms", "o1")
	for _, step := range [][2]string{
		{"GET /v1/messages/o1"},
		{"DELETE /v1/messages/o1"},
		{"POST /v1/messages", mail},
		{"POST /v1/messages", mail},
		{"POST /v1/messages", strings.Replace(mail, "1h", "2h", 1)},
		{"GET /v1/messages/o1"},
		{"PATCH /v1/messages/o1", `{"delay":"3h"}`},
		{"PUT /v1/messages/o1", mail},
		{"POST /v1/messages/cancel", `{"ids":["o1"]}`},
		{"GET /v1/messages/o1"},
		{"PUT /v1/messages/o1?order_key=k7", mail},
		{"GET /v1/messages?search=o1"},
		{"DELETE /v1/messages/o1"},
		{"GET /v1/messages/o1"},
		{"POST /v1/messages/batch", batch(messageOn("mail-eu", "o1"), messageOn("mail-us", "o1"))},
		{"GET /v1/messages/o1"},
		{"DELETE /v1/messages/o1?topic=mail-de&remember=1h"},
		{"POST /v1/messages", messageOn("mail-de", "o1")},
		{"GET /v1/stats"},
	} {
		time.Sleep(time.Second)
		meanwhile()
		a := n.send(bearing(mailToken.Secret, newRequest(step[0], step[1])))
		answers = append(answers, fmt.Sprintln(step[0], a.Code, deliveryIDs.ReplaceAllString(a.Body.String(), "")))
	}
	return answers
}

var deliveryIDs = regexp.MustCompile(`[0-9A-F]{32}`)

func TestATenantsAnswersAreTheSameWhateverAnotherDoesWithItsID(t *testing.T) {
	shopToken := newToken("shop", access.Admin, "orders")
	var alone []string
	withNode(t, func(n *node) {
		n.useTokens(shopToken, mailToken)
		alone = n.tenantSession(func() {})
	})
	for name, meddle := range map[string]func(n *node){
		"uses it": func(n *node) { n.send(bearing(n.token, newRequest("POST /v1/messages", order(`"id":"o1"`)))) },
		"uses it under many order keys": func(n *node) {
			var messages []string
			for i := range 40 {
				messages = append(messages, order(`"id":"o1"`, fmt.Sprintf(`"order_key":"k%d"`, i)))
			}
			n.expect(200, "POST /v1/messages/batch", batch(messages...))
		},
		"leaves newer receipts": func(n *node) {
			for _, path := range []string{"/v1/messages/o1?order_key=", "/v1/messages/o1?order_key=k7", "/v1/messages/o1?order_key=z"} {
				n.expect(201, "PUT "+path, order())
				n.expect(200, "DELETE "+path, "")
			}
		},
		"cancels it ahead": func(n *node) { n.expect(200, "DELETE /v1/messages/o1?topic=orders&remember=1h", "") },
	} {
		t.Run(name, func(t *testing.T) {
			withNode(t, func(n *node) {
				n.useTokens(shopToken, mailToken)
				assert.Equal(n, alone, n.tenantSession(func() { meddle(n.as(shopToken)) }))
			})
		})
	}
}

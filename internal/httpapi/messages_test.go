package httpapi

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func TestAwkwardIDsWorkInEveryCall(t *testing.T) {
	withNode(t, func(n *node) {
		for _, id := range []string{
			"a{b}c", "a/b", "50%", "订单 7", "batch", "cancel", "a//b", "../x", "a/", "/a", "a/../b", "a%2Fb", "a+b?c#d", "...",
		} {
			path := "/v1/messages/" + url.PathEscape(id)
			for _, a := range []answer{
				n.submit(fmt.Sprintf(`"id":%q`, id)),
				n.expect(200, "GET "+path, ""),
				n.expect(200, "PUT "+path, order()),
				n.expect(200, "PATCH "+path, `{"delay":"1h"}`),
				n.expect(200, "DELETE "+path, ""),
			} {
				assert.Equal(n, id, a.fields["id"])
			}
		}
		assert.Zero(n, n.counts())
	})
}

func TestAnEncodedSlashStaysInAnIDThatIsOnlyPartlyEncoded(t *testing.T) {
	withNode(t, func(n *node) {
		assert.Equal(n, "{订单}/7", n.expect(201, "PUT /v1/messages/{订单}%2F7", order()).fields["id"])
	})
}

func TestAnOrderKeyInTheQueryIsExact(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1","order_key":"a b&c"`)
		n.expect(200, "GET /v1/messages/o1", "")
		n.expectProblem(404, "not_found", "o1", "GET /v1/messages/o1?order_key=", "")
		n.expect(404, "PATCH /v1/messages/o1?order_key=", `{"delay":"1h"}`)
		n.expect(404, "DELETE /v1/messages/o1?order_key=other", "")

		n.submit(`"id":"o1","order_key":"d"`)
		n.expectProblem(409, "ambiguous_id", "order key", "DELETE /v1/messages/o1", "")
		n.expectProblem(409, "ambiguous_id", "order key", "PUT /v1/messages/o1", order())
		n.expect(200, "DELETE /v1/messages/o1?order_key=a+b%26c", "")
		assert.Equal(n, "d", n.expect(200, "GET /v1/messages/o1", "").fields["order_key"])
	})
}

func TestAPatchedDelayCountsFromNow(t *testing.T) {
	withNode(t, func(n *node) {
		want := msFromNow(6 * time.Second)
		n.expect(201, "POST /v1/messages", `{"id":"o1","topic":"orders","body":"x","delay":"3s"}`)
		time.Sleep(2 * time.Second)
		n.expect(200, "PATCH /v1/messages/o1", `{"delay":"4s"}`)
		assert.InDelta(n, want, n.expect(200, "GET /v1/messages/o1", "").fields["due_at_ms"], 0)
	})
}

func TestRepeatedAndUnknownCancelsLowerTheCountByOne(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		n.submit(`"id":"o2"`)
		first := n.expect(200, "DELETE /v1/messages/o1", "")
		assert.Equal(n, "cancelled", first.fields["state"])
		for range 2 {
			assert.Equal(n, first.fields, n.expect(200, "DELETE /v1/messages/o1", "").fields)
		}
		for i := range 5 {
			n.expect(404, fmt.Sprint("DELETE /v1/messages/unknown", i), "")
		}
		assert.Equal(n, 1, n.counts().Scheduled)
	})
}

func TestAnIDThatComesBackWithAnOrderKeyIsCancelledByItsIDAlone(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		n.expect(200, "DELETE /v1/messages/o1", "")
		n.submit(`"id":"o1","order_key":"u7"`)
		n.expect(200, "DELETE /v1/messages/o1", "")
		assert.Zero(n, n.counts())
	})
}

func TestARememberedCancelStopsALaterSubmit(t *testing.T) {
	withNode(t, func(n *node) {
		assert.JSONEq(n, `{"id":"o1","state":"cancelled"}`, n.expect(200, "DELETE /v1/messages/o1?remember=1h", "").Body.String())
		late := n.expect(200, "POST /v1/messages", order(`"id":"o1","order_key":"u7"`))
		assert.JSONEq(n, `{"id":"o1","state":"cancelled","duplicate":true}`, late.Body.String())
		time.Sleep(time.Hour + time.Second)
		n.submit(`"id":"o1"`)
	})
}

func TestAMessageThatMayHaveBeenSentIsCancelledOnlyByForce(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		n.settleAll(timeOut)
		waiting := n.expect(200, "GET /v1/messages/o1", "")
		assert.Subset(n, waiting.fields, map[string]any{"last_error": "timed out", "next_attempt_at": "2000-01-01T01:01:00Z"})
		n.expectProblem(409, "too_late", "", "DELETE /v1/messages/o1?force=false", "")
		forced := n.expect(200, "DELETE /v1/messages/o1?force=true", "")
		assert.Subset(n, forced.fields, map[string]any{"state": "cancelled", "maybe_sent": true})
		n.expectProblem(409, "too_late", "", "DELETE /v1/messages/o1", "")
	})
}

func TestADeliveredMessageCannotBeChanged(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		n.settleAll(deliver)
		n.expectProblem(409, "too_late", "", "DELETE /v1/messages/o1?force=true", "")
		n.expectProblem(409, "too_late", "", "PATCH /v1/messages/o1", `{"delay":"1h"}`)
	})
}

func (n *node) list(query string) (ids []string, cursor string) {
	n.Helper()
	page, err := wire.DecodePage(n.expect(200, "GET /v1/messages?"+query, "").Body.Bytes())
	require.NoError(n, err)
	for _, m := range page.Messages {
		ids = append(ids, m.ID)
	}
	return ids, page.NextCursor
}

func TestAListingPagesByDueTime(t *testing.T) {
	withNode(t, func(n *node) {
		for _, id := range []string{"3", "1", "2"} {
			n.expect(201, "PUT /v1/messages/"+id, `{"topic":"orders","body":"x","delay_ms":`+id+`}`)
		}
		n.expect(201, "PUT /v1/messages/0", `{"topic":"other","body":"x","delay_ms":0}`)
		ids, cursor := n.list("topic=orders&limit=2")
		assert.Equal(n, []string{"1", "2"}, ids)
		ids, cursor = n.list("topic=orders&limit=2&cursor=" + cursor)
		assert.Equal(n, []string{"3"}, ids)
		assert.Empty(n, cursor)

		blank := n.send(newRequest("GET /v1/messages?topic=&state=&limit=&cursor=", ""))
		assert.Len(n, blank.fields["messages"], 4, "an empty filter is none")
	})
}

func TestDeadLettersAreListedRedrivenAndPurged(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		n.settleAll(refuse)
		dead := n.expect(200, "GET /v1/messages/o1", "")
		assert.Subset(n, dead.fields, map[string]any{"state": "dead", "reason": "refused", "body": "hi", "attempts": 1.0})
		assert.Contains(n, dead.fields["last_error"], "410 Gone")

		assert.JSONEq(n, `{"redriven":1}`, n.expect(200, "POST /v1/topics/orders/redrive", "").Body.String())
		assert.Equal(n, message.Counts{Scheduled: 1, Due: 1}, n.counts())

		n.settleAll(refuse)
		n.submit()
		ids, _ := n.list("state=dead")
		assert.Equal(n, []string{"o1"}, ids)
		assert.JSONEq(n, `{"purged":0}`, n.expect(200, "POST /v1/topics/a%25b%7C/purge", "").Body.String())
		assert.JSONEq(n, `{"purged":1}`, n.expect(200, "POST /v1/topics/orders/purge", "").Body.String())
		const counts = `"scheduled":1,"due":0,"delivering":0,"dead":0`
		assert.JSONEq(n, `{`+counts+`,"topics":{"orders":{`+counts+`}}}`, n.expect(200, "GET /v1/stats", "").Body.String())
	})
}

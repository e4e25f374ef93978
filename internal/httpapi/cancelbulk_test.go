package httpapi

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

const cancelCall = "POST /v1/messages/cancel"

func (n *node) listed(query string) (ids []string) {
	n.Helper()
	page, err := wire.DecodePage(n.expect(200, "GET /v1/messages?"+query, "").Body.Bytes())
	require.NoError(n, err)
	for _, status := range page.Messages {
		ids = append(ids, status.ID)
	}
	return ids
}

func TestEachFilterMeansTheSameToAListingAndToACancel(t *testing.T) {
	withNode(t, func(n *node) {
		time.Sleep(30 * 365 * 24 * time.Hour) // Milliseconds of the year 2000 would look like a slip.
		n.submit(`"id":"dead"`)
		n.settleAll(refuse)
		n.submit(`"id":"close-4711"`, `"tag":"v1"`)
		between := time.Now().Add(time.Second)
		time.Sleep(2 * time.Second)
		n.submit(`"id":"ship"`, `"order_key":"4711"`, `"keys":["user-7"]`)

		for _, c := range []struct{ name, value, want string }{
			{"search", "4711", "close-4711 ship"},
			{"id_prefix", "close-", "close-4711"},
			{"order_key", "4711", "ship"},
			{"order_key", "", "dead close-4711"},
			{"key", "user-7", "ship"},
			{"tag", "v1", "close-4711"},
			{"reason", "refused", "dead"},
			{"state", "scheduled", "close-4711 ship"},
			{"created_after", between.UTC().Format(time.RFC3339), "ship"},
			{"created_before", fmt.Sprint(between.UnixMilli()), "dead close-4711"},
			{"due_after", fmt.Sprint(between.Add(time.Minute).UnixMilli()), "ship"},
			{"due_before", between.In(time.FixedZone("", -3600)).Format(time.RFC3339), "dead"},
		} {
			want := strings.Fields(c.want)
			assert.Equal(n, want, n.listed(c.name+"="+c.value), c.name)
			counts := n.expect(200, cancelCall, fmt.Sprintf(`{"filter":{"topic":"orders",%q:%q},"dry_run":true}`, c.name, c.value))
			assert.JSONEq(n, fmt.Sprintf(`{"matched":%d,"cancelled":0,"too_late":0}`, len(want)), counts.Body.String(), c.name)
		}
		byNumber := fmt.Sprintf(`{"filter":{"topic":"orders","created_after":%d}}`, between.UnixMilli())
		assert.JSONEq(n, `{"matched":1,"cancelled":1,"too_late":0}`, n.expect(200, cancelCall, byNumber).Body.String())
		assert.Equal(n, []string{"dead", "close-4711"}, n.listed(""))
	})
}

func TestACancelByFilterGoesPageByPage(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"timed out"`)
		n.settleAll(timeOut)
		n.submit()
		n.submit()
		first := n.expect(200, cancelCall, `{"filter":{"topic":"orders"},"limit":2,"cursor":""}`).fields
		assert.EqualValues(n, 2, first["cancelled"])
		rest := fmt.Sprintf(`"filter":{"topic":"orders"},"cursor":%q}`, first["next_cursor"])
		assert.JSONEq(n, `{"matched":1,"cancelled":0,"too_late":1}`, n.expect(200, cancelCall, `{`+rest).Body.String())
		assert.JSONEq(n, `{"matched":1,"cancelled":1,"too_late":0,"maybe_sent":1}`, n.expect(200, cancelCall, `{"force":true,`+rest).Body.String())
		assert.Zero(n, n.counts())
	})
}

func TestACancelOfIDsSaysWhichItSkipped(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"sent"`)
		n.settleAll(deliver)
		n.submit(`"id":"cancel"`)
		result, err := wire.DecodeBulkResult(n.expect(200, cancelCall, `{"ids":["sent","cancel","unknown"]}`).Body.Bytes())
		require.NoError(n, err)
		require.Len(n, result.Skipped, 2)
		assert.ErrorIs(n, result.Skipped[0].Err, message.ErrTooLate)
		assert.ErrorIs(n, result.Skipped[1].Err, message.ErrNotFound)
		assert.Equal(n, []int{2, 1, 1}, []int{result.Matched, result.Cancelled, result.TooLate})
		assert.Equal(n, "cancelled", n.expect(200, "GET /v1/messages/cancel", "").fields["state"])
		assert.EqualValues(n, 0, n.expect(200, cancelCall, `{"ids":[]}`).fields["matched"])
	})
}

func TestNoSlipInAFilterWidensIt(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"dead"`)
		n.settleAll(refuse)
		n.submit(`"id":"o1"`)
		filter := func(fields string) string { return `{"filter":{"topic":"orders",` + fields + `}}` }
		for body, want := range map[string]string{
			`{}`:                                          "filter: it is missing",
			`{"filter":null}`:                             "filter: it is missing",
			`{"filter":"orders"}`:                         "filter: it must be an object",
			`{"filter":{}}`:                               "filter.topic: it is missing",
			`{"filter":{"topic":""}}`:                     "filter.topic: it has no value",
			`{"ids":["o1"],"cursor":"Aw"}`:                "leave out limit and cursor",
			`{"ids":["o1",""]}`:                           "ids: id 2: it is empty",
			`{"ids":["o1",7]}`:                            "ids: id 2: it must be a string",
			`{"ids":["o1"],"dry_run":"true"}`:             "dry_run: it must be true or false",
			`{"ids":["o1"],"dryrun":true}`:                "did you mean dry_run?",
			`{"ids":[],"filter":{"topic":"orders"}}`:      "give one of ids and filter",
			`{"filter":{"topic":"orders"},"tag":"t"}`:     "tag: unknown field",
			`{"filter":{"topic":"orders"},"cursor":"!"}`:  "cursor: it is not one",
			filter(`"tags":"t"`):                          "filter.tags: unknown field; did you mean tag?",
			filter(`"dry_run":true`):                      "filter.dry_run: unknown field",
			filter(`"tag":""`):                            "filter.tag: it has no value",
			filter(`"state":""`):                          "filter.state: it has no value",
			filter(`"order_key":null`):                    "filter.order_key: it has no value",
			filter(`"key":4711`):                          "filter.key: it must be a string",
			filter(`"tag":"a","tag":"b"`):                 "filter.tag: it is given twice",
			filter(`"reason":"tired"`):                    "filter.reason: ",
			filter(`"created_after":0`):                   "check its unit",
			filter(`"created_after":1798761600`):          "check its unit",
			filter(`"due_before":"0001-01-01T00:00:00Z"`): "before 1970",
			filter(`"due_before":"2030-01-02T09:00"`):     "no offset",
		} {
			n.expectProblem(400, "invalid_field", want, cancelCall, body)
		}
		n.expectProblem(413, "too_large", "limit of 1000", cancelCall, `{"ids":[`+strings.Repeat(`"o1",`, 1000)+`"o1"]}`)
		n.expectProblem(400, "invalid_field", "unknown query parameter", cancelCall+"?dry_run=true", `{"ids":["o1"]}`)
		n.expectProblem(400, "invalid_field", "search: it has no value", "GET /v1/messages?search=", "")
		n.expectProblem(400, "invalid_field", "write the + as %2B", "GET /v1/messages?due_after=2030-01-02T09:00:00+08:00", "")
		n.expectProblem(400, "invalid_field", "reason: ", "POST /v1/topics/orders/purge?reason=", "")
		assert.Equal(n, message.Counts{Scheduled: 1, Dead: 1}, n.counts())
	})
}

func TestABulkCancelNeedsTheRolesAndTheTopic(t *testing.T) {
	withNode(t, func(n *node) {
		both := newToken("both", access.Submit, "orders")
		both.Roles = append(both.Roles, access.Read)
		n.useTokens(submitToken, mailToken, both)
		n.as(submitToken).submit(`"id":"o1"`)
		n.submit(`"id":"o2"`)
		const all = `{"filter":{"topic":"orders"}}`
		n.expectProblem(403, "forbidden", "needs the role read", cancelCall, all)
		n.as(mailToken).expectProblem(403, "forbidden", "filter.topic: the token doesn't cover", cancelCall, all)
		n.expect(403, "GET /v1/topics/orders/dead", "")
		assert.Empty(n, n.listed("search=o"))
		assert.Contains(n, n.expect(200, cancelCall, `{"ids":["o1"]}`).Body.String(), `"not_found"`)

		assert.EqualValues(n, 1, n.as(submitToken).expect(200, cancelCall, `{"ids":["o2"]}`).fields["cancelled"])
		assert.EqualValues(n, 1, n.as(both).expect(200, cancelCall, all).fields["cancelled"])
	})
}

func TestDeadLettersAreCountedAndSweptByReason(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit()
		n.settleAll(refuse)
		n.submit()
		tired := refuse
		tired.Reason = message.ReasonExhausted
		n.settleAll(tired)
		assert.JSONEq(n, `{"reasons":{"refused":1,"max_attempts":1,"expired":0,"corrupt":0}}`,
			n.expect(200, "GET /v1/topics/orders/dead", "").Body.String())
		assert.EqualValues(n, 1, n.expect(200, "POST /v1/topics/orders/purge?reason=expired,refused", "").fields["purged"])
		assert.EqualValues(n, 0, n.expect(200, "POST /v1/topics/orders/redrive?reason=refused", "").fields["redriven"])
		assert.EqualValues(n, 1, n.expect(200, "POST /v1/topics/orders/redrive?reason=max_attempts", "").fields["redriven"])
	})
}

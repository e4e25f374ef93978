package httpapi

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// hourlyOn is a schedule for the topic, with more fields.
func hourlyOn(topic string, fields ...string) string {
	return `{` + strings.Join(append(fields, fmt.Sprintf(`"cron":"@hourly","message":{"topic":%q,"body":"hi"}`, topic)), ",") + `}`
}

// scheduleNames walks the listing, two at a time.
func (n *node) scheduleNames() (names []string) {
	n.Helper()
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := wire.DecodeSchedulePage(n.expect(200, "GET /v1/schedules?limit=2&cursor="+url.QueryEscape(cursor), "").Body.Bytes())
		require.NoError(n, err)
		require.LessOrEqual(n, len(page.Schedules), 2)
		for _, s := range page.Schedules {
			names = append(names, s.Name)
		}
		cursor = page.NextCursor
	}
	return names
}

func TestAScheduleComesBackWithItsDefaultsAndItsNextRuns(t *testing.T) {
	withNode(t, func(n *node) {
		const schedule = `{"cron":"@daily","timezone":null,"message":{"topic":"orders","body":{"b": 12345678901234567890, "a":1.0}}}`
		const want = `{"name":"s","cron":"@daily","timezone":"UTC","missed":"once",
			"message":{"topic":"orders","room":"east","body":"{\"b\": 12345678901234567890, \"a\":1.0}"},
			"state":"active","paused":false,"version":1,"runs":0,"created_at":"2000-01-01T00:00:01Z",
			"next":["2000-01-02T00:00:00Z","2000-01-03T00:00:00Z","2000-01-04T00:00:00Z","2000-01-05T00:00:00Z","2000-01-06T00:00:00Z"]}`
		time.Sleep(time.Second)
		assert.JSONEq(n, want, n.expect(201, "PUT /v1/schedules/s", schedule).Body.String())
		assert.JSONEq(n, want, n.expect(200, "PUT /v1/schedules/s", schedule).Body.String())
		assert.JSONEq(n, want, n.expect(200, "GET /v1/schedules/s", "").Body.String())
		assert.JSONEq(n, `{"schedules":[`+want+`]}`, n.expect(200, "GET /v1/schedules", "").Body.String())

		edit := n.expect(200, "PUT /v1/schedules/s", hourlyOn("orders", `"name":"s"`, `"start_at":"2001-01-01 07:30:00+08:00"`, `"max_runs":2`))
		assert.EqualValues(n, 2, edit.fields["version"])
		assert.Equal(n, []any{"2001-01-01T00:00:00Z", "2001-01-01T01:00:00Z"}, edit.fields["next"])
	})
}

func TestAScheduleOfAnyNameIsPausedResumedRunAndDeleted(t *testing.T) {
	for _, name := range []string{"preview", "a/pause", "夜 50%"} {
		withNode(t, func(n *node) {
			path := " /v1/schedules/" + url.PathEscape(name)
			assert.Equal(n, name, n.expect(201, "PUT"+path, hourlyOn("orders")).fields["name"])
			assert.Equal(n, true, n.expect(200, "POST"+path+"/pause", "").fields["paused"])
			assert.Equal(n, "paused", n.expect(200, "GET"+path, "").fields["state"])
			assert.Equal(n, "active", n.expect(200, "POST"+path+"/resume", "").fields["state"])
			id, _ := n.expect(200, "POST"+path+"/run", "").fields["id"].(string)
			assert.Equal(n, "hi", n.expect(200, "GET /v1/messages/"+url.PathEscape(id), "").fields["body"])
			assert.Equal(n, []any{}, n.expect(200, "DELETE"+path, "").fields["next"])
			n.expectProblem(404, "not_found", "schedule", "GET"+path, "")
			assert.Empty(n, n.scheduleNames())
		})
	}
}

func TestABadScheduleIsRefusedByItsField(t *testing.T) {
	sending := func(fields string) string { return `{"cron":"@daily","message":{` + fields + `}}` }
	withNode(t, func(n *node) {
		for body, detail := range map[string]string{
			`{"cron":"@daily"}`:                                         "message: give what each tick sends",
			`{"cron":"@daily","message":"hi"}`:                          "message: give what each tick sends",
			`{"message":{"topic":"t","body":"hi"}}`:                     "cron: ",
			`{"cron":"0 0 31 2 *","message":{"topic":"t","body":"hi"}}`: "cron: ",
			hourlyOn("t", `"cron":"@daily"`):                            "cron: it is given twice",
			hourlyOn("t", `"time_zone":"UTC"`):                          "time_zone: unknown field; did you mean timezone?",
			hourlyOn("t", `"timezone":"Mars/Base"`):                     "timezone: ",
			hourlyOn("t", `"missed":"never"`):                           "missed: ",
			hourlyOn("t", `"name":"other"`):                             "name: the body has",
			hourlyOn("t", `"start_at":"2030-01-02T09:00:00"`):           `start_at: "2030-01-02T09:00:00" has no offset`,
			hourlyOn("t", `"end_at":1893456000`):                        "end_at: it must be an RFC 3339 string",
			hourlyOn("t", `"end_at":"0001-01-01T00:00:00Z"`):            "end_at: 0001-01-01T00:00:00Z is before 1970",
			hourlyOn("t", `"max_runs":0`):                               "max_runs: it must be a whole number",
			hourlyOn("t", `"max_runs":1.5`):                             "max_runs: it must be a whole number",
			hourlyOn("a*b"):                                             "message.topic: ",
			sending(`"body":"hi"`):                                      "message.topic: it is missing",
			sending(`"topic":"t"`):                                      "message.body: it is empty",
			sending(`"topic":"t","bdoy":"hi"`):                          "message.bdoy: unknown field; did you mean body?",
			sending(`"topic":"t","ttl":5`):                              "message.ttl: ",
			sending(`"topic":"t","id":"a"`):                             "message.id: each tick",
			sending(`"topic":"t","delay_ms":5`):                         "message.delay_ms: each tick",
		} {
			field, _, _ := strings.Cut(detail, ":")
			assert.Equal(n, field, n.expectProblem(400, "invalid_field", detail, "PUT /v1/schedules/s", body).fields["field"])
		}
		n.expectProblem(400, "invalid_field", "name: 81 bytes", "PUT /v1/schedules/"+strings.Repeat("x", 81), hourlyOn("t"))
		n.expectProblem(400, "invalid_field", "limit: ", "GET /v1/schedules?limit=1001", "")
		assert.Empty(n, n.scheduleNames())
	})
}

func TestTheLargestScheduleFitsHoweverItIsEscaped(t *testing.T) {
	sized := func(bodyBytes int) string {
		return `{"cron":"@daily","message":{"topic":"t","body":"` + strings.Repeat(`\u0000`, bodyBytes) + `"}}`
	}
	withNode(t, func(n *node) {
		n.expect(201, "PUT /v1/schedules/s", sized(message.MaxScheduleBodyBytes))
		n.expectProblem(413, "too_large", "message.body: ", "PUT /v1/schedules/s", sized(message.MaxScheduleBodyBytes+1))
		n.expectProblem(413, "too_large", "schedule's payload within 65536", "PUT /v1/schedules/s", sized(maxScheduleBytes/6))
	})
}

func TestATokenNeitherSeesNorChangesAnotherTopicsSchedule(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		for name, topic := range map[string]string{"a": "sms", "b": "orders", "c": "mail-eu", "d": "orders", "e": "orders", "f": "sms"} {
			n.as(adminToken).expect(201, "PUT /v1/schedules/"+name, hourlyOn(topic))
		}
		before := n.expect(200, "GET /v1/schedules", "").fields

		assert.Equal(n, []string{"a", "c", "f"}, n.as(mailToken).scheduleNames())
		for _, call := range []string{"GET %s", "DELETE %s", "POST %s/pause", "POST %s/resume", "POST %s/run"} {
			n.expect(404, fmt.Sprintf(call, "/v1/schedules/b"), "")
		}
		for _, name := range []string{"a", "b", "new"} {
			n.expectProblem(403, "forbidden", "message.topic: ", "PUT /v1/schedules/"+name, hourlyOn("orders"))
		}
		assert.NotContains(n, n.expect(409, "PUT /v1/schedules/b", hourlyOn("sms")).Body.String(), "orders")

		assert.Equal(n, before, n.as(adminToken).expect(200, "GET /v1/schedules", "").fields)
		assert.Zero(n, n.counts().Scheduled)
	})
}

func TestAPreviewIsInUTCAndBounded(t *testing.T) {
	const call = "POST /v1/schedules/preview"
	withNode(t, func(n *node) {
		runs := n.expect(200, call, `{"cron":"30 2 * * *","timezone":"America/New_York","after":"2027-03-13T12:00:00Z","count":2}`)
		assert.JSONEq(n, `{"next":["2027-03-14T07:00:00Z","2027-03-15T06:30:00Z"]}`, runs.Body.String())
		assert.Len(n, n.expect(200, call, `{"cron":"@daily"}`).fields["next"], 5)
		for body, detail := range map[string]string{
			`{}`:                                     "cron: ",
			`{"cron":"*/0 * * * *"}`:                 "cron: ",
			`{"cron":"@daily","count":0}`:            "count: ",
			`{"cron":"@daily","count":1001}`:         "from 1 to 1000",
			`{"cron":"@daily","after":"2030-01-02"}`: "after: ",
			`{"cron":"@daily","cuont":1}`:            "did you mean count?",
		} {
			n.expectProblem(400, "invalid_field", detail, call, body)
		}
		assert.Empty(n, n.scheduleNames())
	})
}

// aheadStore's Redis has a clock that is a year ahead of the node's.
type aheadStore struct{ Store }

func (aheadStore) Now() time.Time { return time.Now().AddDate(1, 0, 0) }

func TestAPreviewStartsAtRedissClock(t *testing.T) {
	withNode(t, func(n *node) {
		n.api.store = aheadStore{}
		assert.Equal(n, []any{"2001-01-02T00:00:00Z"}, n.expect(200, "POST /v1/schedules/preview", `{"cron":"@daily","count":1}`).fields["next"])
	})
}

func TestADamagedScheduleSaysSoAndMakesNothingUp(t *testing.T) {
	withNode(t, func(n *node) {
		n.expect(201, "PUT /v1/schedules/s", hourlyOn("orders"))
		for _, key := range n.redis.Keys() {
			if strings.HasSuffix(key, ":schedules") {
				n.redis.HSet(key, "s", "junk")
			}
		}
		const want = `{"name":"s","state":"damaged","paused":false,"version":0,"runs":0,"next":[],
			"last_error":"its record in redis is damaged; put the schedule again, or delete it"}`
		assert.JSONEq(n, want, n.expect(200, "GET /v1/schedules/s", "").Body.String())
		assert.Equal(n, []string{"s"}, n.scheduleNames())
		assert.JSONEq(n, want, n.expect(200, "DELETE /v1/schedules/s", "").Body.String())
	})
}

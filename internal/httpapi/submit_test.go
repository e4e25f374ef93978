package httpapi

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func TestASubmitAnswersWithTheMessageAsGetDoes(t *testing.T) {
	withNode(t, func(n *node) {
		created := n.submit(`"id":"o1","order_key":"u7","tag":"paid","keys":["k"],"properties":{"p":"v"},"room":"west","ttl":"1h"`)
		assert.Equal(n, map[string]any{
			"id": "o1", "topic": "orders", "body": "hi", "order_key": "u7", "tag": "paid", "keys": []any{"k"},
			"properties": map[string]any{"p": "v"}, "room": "west", "ttl": "1h0m0s", "state": "scheduled", "attempts": 0.0,
			"due_at": "2000-01-01T00:01:00Z", "due_at_ms": msFromNow(time.Minute), "created_at_ms": msFromNow(0),
			"delivery_id": created.fields["delivery_id"],
		}, created.fields)
		assert.Len(n, created.fields["delivery_id"], 32)
		assert.Equal(n, created.fields, n.expect(200, "GET /v1/messages/o1", "").fields)
	})
}

func TestTheNodesRoomIsTheDefault(t *testing.T) {
	withNode(t, func(n *node) {
		assert.Equal(n, "east", n.submit().fields["room"])
		assert.Equal(n, "east", n.expect(201, "PUT /v1/messages/o1", order()).fields["room"])
		results := n.submitBatch(order(), order(`"room":"west"`))
		assert.Equal(n, []string{"east", "west"}, []string{results[0].Room, results[1].Room})
	})
}

func TestARepeatedIDIsADuplicateOrAConflict(t *testing.T) {
	withNode(t, func(n *node) {
		first := n.submit(`"id":"o1"`)
		again := n.expect(200, "POST /v1/messages", order(`"id":"o1"`))
		assert.Equal(n, true, again.fields["duplicate"])
		assert.Equal(n, first.fields["delivery_id"], again.fields["delivery_id"])
		n.expectProblem(409, "id_conflict", "o1", "POST /v1/messages", `{"id":"o1","topic":"orders","body":"other","delay":"1m"}`)

		n.settleAll(deliver)
		receipt := n.expect(200, "POST /v1/messages", order(`"id":"o1"`))
		assert.Equal(n, "delivered", receipt.fields["state"])
		assert.NotContains(n, receipt.fields, "body")
		assert.Zero(n, n.counts())
	})
}

func TestWhatCannotBeDeliveredIsRefusedAtSubmitAndNotStored(t *testing.T) {
	withNode(t, func(n *node) {
		for fields, detail := range map[string]string{
			`"body":"x","delay_ms":9223372036855`:                   "delay_ms: it is more than 100 years",
			`"body":"x","delay_ms":9223372036854775807`:             "delay_ms: it is more than 100 years",
			`"body":"x","delay_ms":1e30`:                            "delay_ms: it is more than 100 years",
			`"body":"x","delay_ms":-1`:                              "delay_ms: it is negative",
			`"body":"x","at_ms":1798761600`:                         "at_ms: 1798761600 looks like seconds",
			`"body":"x"`:                                            "no due time",
			`"body":"","delay":"1s"`:                                "body: it is empty",
			`"body":"x","delay":"1s","properties":{"p":"a\u0002b"}`: "0x02",
			`"body":"x","delay":"1s","properties":{"DELAY":"3"}`:    "reserved",
		} {
			body := `{"topic":"orders",` + fields + `}`
			n.expectProblem(400, "invalid_field", detail, "POST /v1/messages", body)
			n.expectProblem(400, "invalid_field", detail, "PUT /v1/messages/o1", body)
		}
		assert.Zero(n, n.counts())
	})
}

func TestDelaysPast32BitsAreExact(t *testing.T) {
	withNode(t, func(n *node) {
		for _, ms := range []int64{1 << 31, 1 << 32} {
			n.expect(201, "POST /v1/messages", fmt.Sprintf(`{"id":"%d","topic":"orders","body":"x","delay_ms":%[1]d}`, ms))
			got := n.expect(200, fmt.Sprint("GET /v1/messages/", ms), "")
			assert.InDelta(n, msFromNow(time.Duration(ms)*time.Millisecond), got.fields["due_at_ms"], 0)
		}
	})
}

func TestATimeInThePastIsKeptAndDueAtOnce(t *testing.T) {
	withNode(t, func(n *node) {
		created := n.expect(201, "POST /v1/messages", `{"topic":"orders","body":"x","at":"1999-12-31 08:00:00+08:00"}`)
		assert.Equal(n, "1999-12-31T00:00:00Z", created.fields["due_at"])
		assert.Equal(n, message.Counts{Scheduled: 1, Due: 1}, n.counts())
	})
}

func TestPayloadsComeBackByteForByte(t *testing.T) {
	const object = `{"id":1970670598291982290,"x":1.0,"e":[]}`
	allBytes := make([]byte, 256)
	for i := range allBytes {
		allBytes[i] = byte(i)
	}
	encoded := base64.StdEncoding.EncodeToString(allBytes)
	withNode(t, func(n *node) {
		n.expect(201, "PUT /v1/messages/json", `{"topic":"orders","delay":"1s","body":`+object+`}`)
		assert.Equal(n, object, n.expect(200, "GET /v1/messages/json", "").fields["body"]) //nolint:testifylint // Equal as JSON is not enough.
		n.expect(201, "PUT /v1/messages/binary", `{"topic":"orders","delay":"1s","body_base64":"`+encoded+`"}`)
		assert.Equal(n, encoded, n.expect(200, "GET /v1/messages/binary", "").fields["body_base64"])
	})
}

func (n *node) submitBatch(messages ...string) []message.Result {
	n.Helper()
	a := n.send(bearing(n.token, newRequest("POST /v1/messages/batch", batch(messages...))))
	require.Equal(n, 200, a.Code, "%.300s", a.Body)
	results, err := wire.DecodeResults(a.Body.Bytes(), len(messages))
	require.NoError(n, err)
	return results
}

func TestOneBadMessageDoesNotStopItsBatch(t *testing.T) {
	withNode(t, func(n *node) {
		results := n.submitBatch(
			order(`"tga":"x"`), order(`"id":"a"`), order(`"id":"\ud800"`), order(`"tag":"a|b"`), `7`,
			order(`"id":"a"`), `{"id":"a","topic":"orders","body":"other","delay":"1m"}`, order(`"id":"b"`),
		)
		var got []string
		for _, r := range results {
			if r.Err != nil {
				got = append(got, wire.ProblemOf(r.Err).Code+" "+wire.ProblemOf(r.Err).Field)
			} else {
				got = append(got, fmt.Sprint(r.ID, " ", r.Duplicate))
			}
		}
		assert.Equal(n, []string{
			"invalid_field tga", "a false", "invalid_field id", "invalid_field tag", "invalid_json ", "a true", "id_conflict ", "b false",
		}, got)
		assert.Equal(n, 2, n.counts().Scheduled)

		assert.Error(n, n.submitBatch(`{}`)[0].Err, "a batch of bad messages is still a 200")
		assert.JSONEq(n, `{"results":[]}`, n.expect(200, "POST /v1/messages/batch", batch()).Body.String())
	})
}

func TestAPutReplacesOrCreatesWhateverReceiptTheIDHas(t *testing.T) {
	withNode(t, func(n *node) {
		first := n.expect(201, "PUT /v1/messages/o1", order())
		second := n.expect(200, "PUT /v1/messages/o1", `{"id":"o1","topic":"orders","body":"newer","delay":"1s"}`)
		assert.NotEqual(n, first.fields["delivery_id"], second.fields["delivery_id"])
		assert.Equal(n, "newer", n.expect(200, "GET /v1/messages/o1", "").fields["body"])
		n.expect(201, "PUT /v1/messages/o1", `{"topic":"other","body":"x","delay":"1s"}`)

		n.settleAll(deliver)
		n.expect(201, "PUT /v1/messages/o1", order())
	})
}

func TestAPutWithNoOrderKeyKeepsThatOfTheLiveMessage(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1","order_key":"u7"`)
		assert.Equal(n, "u7", n.expect(200, "PUT /v1/messages/o1", order()).fields["order_key"])
		assert.Equal(n, 1, n.counts().Scheduled)

		n.settleAll(deliver)
		assert.NotContains(n, n.expect(201, "PUT /v1/messages/o1", order()).fields, "order_key", "a receipt lends no key")
	})
}

func TestAPutWithAnOrderKeyIsExactEvenIfItIsEmpty(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1","order_key":"a"`)
		n.submit(`"id":"o2","order_key":"a"`)
		assert.NotContains(n, n.expect(201, "PUT /v1/messages/o1?order_key=", order()).fields, "order_key")
		assert.NotContains(n, n.expect(201, "PUT /v1/messages/o2", order(`"order_key":""`)).fields, "order_key")
		assert.Equal(n, "b", n.expect(201, "PUT /v1/messages/o1?order_key=b", order()).fields["order_key"])
		n.expect(200, "PUT /v1/messages/o1", order(`"order_key":"b"`))
		n.expect(200, "PUT /v1/messages/o1?order_key=b", order(`"order_key":"b"`))
	})
}

func TestAPutWhoseBodyContradictsItsURLIsRefused(t *testing.T) {
	withNode(t, func(n *node) {
		n.expectProblem(400, "invalid_field", "id: ", "PUT /v1/messages/o1", order(`"id":"o2"`))
		n.expectProblem(400, "invalid_field", "order_key: ", "PUT /v1/messages/o1?order_key=a", order(`"order_key":"b"`))
		n.expectProblem(400, "invalid_field", "order_key: ", "PUT /v1/messages/o1?order_key=", order(`"order_key":"b"`))
		n.expectProblem(400, "invalid_field", "order_key: ", "PUT /v1/messages/o1?order_key=a", order(`"order_key":""`))
		assert.Zero(n, n.counts())
	})
}

package httpapi

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func messageOn(topic, id string) string {
	return fmt.Sprintf(`{"topic":%q,"id":%q,"body":"hi","delay":"1h"}`, topic, id)
}

func TestACallByIDNeitherShowsNorChangesAnotherTopicsMessage(t *testing.T) {
	for state, reach := range map[string]func(*node){
		"scheduled": func(*node) {},
		"delivered": func(n *node) { n.settleAll(deliver) },
		"dead":      func(n *node) { n.settleAll(refuse) },
		"cancelled": func(n *node) { n.expect(200, "DELETE /v1/messages/o1", "") },
		"delivering": func(n *node) {
			time.Sleep(time.Minute)
			lease, err := n.store.NewNode().Acquire(n.Context(), 0, time.Hour)
			require.NoError(n, err)
			_, _, err = lease.Claim(n.Context(), redisstore.ClaimRequest{Topic: "orders", MaxMessages: 1, MaxBytes: 1 << 20})
			require.NoError(n, err)
		},
	} {
		for _, key := range []string{"", "k"} {
			withNode(t, func(n *node) {
				n.useTokens(adminToken, mailToken)
				n.as(adminToken).submit(`"id":"o1"`, `"order_key":"`+key+`"`)
				reach(n)
				before := n.expect(200, "GET /v1/messages/o1", "").fields
				require.Equal(n, state, before["state"])

				n.as(mailToken)
				assert.Empty(n, n.expect(200, "GET /v1/messages?state=delivering", "").fields["messages"])
				for _, path := range []string{"/v1/messages/o1?", "/v1/messages/o1?order_key=" + key} {
					n.expect(404, "GET "+path, "")
					n.expect(404, "PATCH "+path, `{"delay":"0s"}`)
					n.expect(404, "DELETE "+path+"&force=true", "")
				}
				for _, call := range []string{"POST /v1/messages", "PUT /v1/messages/o1"} {
					n.expect(403, call, order(`"id":"o1"`, `"order_key":"`+key+`"`)) // It would be a duplicate.
				}
				mail := `{"topic":"sms","id":"o1","order_key":"` + key + `","body":"hi","delay":"1m"}`
				n.expect(201, "POST /v1/messages", mail)
				n.expect(200, "PUT /v1/messages/o1", mail)
				assert.Equal(n, "sms", n.expect(200, "DELETE /v1/messages/o1", "").fields["topic"])
				assert.Equal(n, before, n.as(adminToken).expect(200, "GET /v1/messages/o1?topic=orders", "").fields)
			})
		}
	}
}

func TestAnotherTopicsUseOfAnIDDoesNotGetInTheWay(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		n.as(adminToken).submit(`"id":"o1"`)
		n.submit(`"id":"o1"`, `"order_key":"theirs"`)
		n.as(mailToken).expect(201, "PUT /v1/messages/o1?order_key=mine", messageOn("sms", "o1"))
		assert.Equal(n, "mine", n.expect(200, "PUT /v1/messages/o1", messageOn("sms", "o1")).fields["order_key"])
		assert.Equal(n, "sms", n.expect(200, "PATCH /v1/messages/o1", `{"delay":"2h"}`).fields["topic"])
		assert.Equal(n, "sms", n.expect(200, "DELETE /v1/messages/o1", "").fields["topic"])
		assert.Equal(n, 2, n.as(adminToken).counts().Scheduled)
	})
}

func TestAnotherTopicsOrderKeysCannotHideAMessage(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		n.as(mailToken).expect(201, "PUT /v1/messages/o1?order_key=z", messageOn("sms", "o1"))
		for i := range 40 {
			n.as(adminToken).submit(`"id":"o1"`, fmt.Sprintf(`"order_key":"%d"`, i))
		}
		for range 2 { // the message, and then its receipt
			assert.Equal(n, "z", n.as(mailToken).expect(200, "DELETE /v1/messages/o1", "").fields["order_key"])
			n.as(adminToken).expect(200, "DELETE /v1/messages/o1?order_key=7", "")
		}
	})
}

func TestATokenRemembersACancelForItsOwnTopicOnly(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		n.as(mailToken).expect(200, "DELETE /v1/messages/o1?topic=sms&remember=1h", "")
		assert.Equal(n, "cancelled", n.expect(200, "POST /v1/messages", messageOn("sms", "o1")).fields["state"])
		n.expect(201, "POST /v1/messages", messageOn("mail-eu", "o1"))
		n.as(adminToken).expect(201, "POST /v1/messages", messageOn("orders", "o1"))

		n.as(mailToken)
		for call, body := range map[string]string{
			"GET /v1/messages/o1?topic=orders":                "",
			"PATCH /v1/messages/o1?topic=orders":              `{"delay":"0s"}`,
			"DELETE /v1/messages/o2?topic=orders&remember=1h": "",
			"POST /v1/messages/cancel":                        `{"ids":["o1"],"topic":"orders"}`,
		} {
			n.expectProblem(403, "forbidden", "only mail-*, sms", call, body)
		}
	})
}

func TestABatchIsCheckedMessageByMessage(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		results := n.as(mailToken).submitBatch(order(), messageOn("mail-eu", "a"), `7`, messageOn("mail", "b"), messageOn("sms", "c"))
		var got []string
		for _, result := range results {
			if got = append(got, result.ID); result.Err != nil {
				got[len(got)-1] = wire.ProblemOf(result.Err).Code
			}
		}
		assert.Equal(n, []string{"forbidden", "a", "invalid_json", "forbidden", "c"}, got)
		assert.Equal(n, 2, n.as(adminToken).counts().Scheduled)
	})
}

func TestListsAndCountsShowOnlyTheTokensTopics(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		assert.Empty(n, n.as(mailToken).expect(200, "GET /v1/messages", "").fields["messages"])
		for i, topic := range []string{"sms", "orders", "mail-eu", "orders", "mail-eu", "mail-eu", "mail-us"} {
			n.as(adminToken).expect(201, "POST /v1/messages", messageOn(topic, fmt.Sprint(i)))
		}
		n.expect(200, "POST /v1/topics/orders/pause", "")
		n.as(mailToken)
		assert.Equal(n, message.Counts{Scheduled: 5}, n.counts())
		assert.NotContains(n, n.expect(200, "GET /v1/stats", "").Body.String(), "orders")

		var ids []string
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := wire.DecodePage(n.expect(200, "GET /v1/messages?limit=2&cursor="+url.QueryEscape(cursor), "").Body.Bytes())
			require.NoError(n, err)
			for _, m := range page.Messages {
				ids = append(ids, m.ID)
			}
			cursor = page.NextCursor
		}
		assert.ElementsMatch(n, []string{"0", "2", "4", "5", "6"}, ids)
		assert.Len(n, n.expect(200, "GET /v1/messages?topic=mail-eu", "").fields["messages"], 3)
	})
}

func TestWhatReachesBeyondTheTokensTopicsIsForbidden(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		n.as(adminToken).submit()
		n.settleAll(refuse)
		n.as(mailToken)
		for call, detail := range map[string]string{
			"GET /v1/messages?topic=orders":      "only mail-*, sms",
			"POST /v1/topics/orders/purge":       "only mail-*, sms",
			"POST /v1/topics/orders/pause":       "only mail-*, sms",
			"POST /v1/topics/orders/redrive":     "only mail-*, sms",
			"DELETE /v1/messages/o2?remember=1h": "every topic",
			"GET /v1/forecast?topic=orders":      "only mail-*, sms",
			"GET /v1/cluster":                    "every topic",
			"GET /debug/pprof/":                  "every topic",
			"GET /debug/pprof/heap":              "every topic",
			"GET /metrics":                       "every topic",
		} {
			n.expectProblem(403, "forbidden", detail, call, "")
		}
		n.expect(200, "POST /v1/topics/sms/purge", "")
		n.as(adminToken).submit(`"id":"o2"`)
		assert.Equal(n, message.Counts{Scheduled: 1, Dead: 1}, n.counts())
	})
}

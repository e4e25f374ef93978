package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

const (
	oneTrace   = "00-11111111111111111111111111111111-1111111111111111-01"
	otherTrace = "00-22222222222222222222222222222222-2222222222222222-01"
)

// expectTraced is expect with a traceparent header, and the tracestate a=1.
func (n *node) expectTraced(traceparent string, status int, call, body string) answer {
	n.Helper()
	r := newRequest(call, body)
	r.Header.Set("traceparent", traceparent)
	r.Header.Set("tracestate", "a=1")
	a := n.send(r)
	require.Equal(n, status, a.Code, "%s: %.300s", call, a.Body)
	return a
}

func (n *node) propertiesOf(id string) map[string]string {
	n.Helper()
	status, err := n.store.Get(n.Context(), message.ByID(id))
	require.NoError(n, err)
	return status.Properties
}

func TestEachWayToSubmitKeepsTheTraceAndAMessagesOwnWins(t *testing.T) {
	withNode(t, func(n *node) {
		n.expectTraced(oneTrace, http.StatusCreated, "POST /v1/messages", order(`"id":"post"`))
		n.expectTraced(oneTrace, http.StatusCreated, "PUT /v1/messages/put", order())
		n.expectTraced(oneTrace, http.StatusOK, "POST /v1/messages/batch",
			batch(order(`"id":"first"`), order(`"id":"own"`, `"properties":{"traceparent":"`+otherTrace+`"}`), order(`"id":"last"`)))
		for _, id := range []string{"post", "put", "first", "last"} {
			assert.Equal(n, map[string]string{"traceparent": oneTrace, "tracestate": "a=1"}, n.propertiesOf(id), id)
		}
		assert.Equal(n, map[string]string{"traceparent": otherTrace}, n.propertiesOf("own"))
	})
}

func TestARepeatInAnotherTraceIsADuplicateAndAReplacementTakesItsTrace(t *testing.T) {
	withNode(t, func(n *node) {
		n.expectTraced(oneTrace, http.StatusCreated, "POST /v1/messages", order(`"id":"m"`))
		assert.Equal(n, true, n.expectTraced(otherTrace, http.StatusOK, "POST /v1/messages", order(`"id":"m"`)).fields["duplicate"])
		assert.Equal(n, oneTrace, n.propertiesOf("m")["traceparent"])

		n.expectTraced(otherTrace, http.StatusOK, "PUT /v1/messages/m", order())
		assert.Equal(n, otherTrace, n.propertiesOf("m")["traceparent"])
	})
}

func TestATraceHeaderNeverGetsAMessageRefused(t *testing.T) {
	withNode(t, func(n *node) {
		n.expectTraced("00-not-a-trace\x01", http.StatusCreated, "POST /v1/messages", order(`"id":"malformed"`))
		assert.Empty(n, n.propertiesOf("malformed"))

		full := strings.Repeat("v", message.MaxPropertyBytes-1)
		n.expectTraced(oneTrace, http.StatusCreated, "POST /v1/messages", order(`"id":"full"`, `"properties":{"p":"`+full+`"}`))
		assert.Equal(n, map[string]string{"p": full}, n.propertiesOf("full"))
	})
}

package httpapi

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
)

func TestAMaxDelayRefusalNamesTheCallersFieldAndWritesTheLimitForPeople(t *testing.T) {
	withNode(t, func(n *node) {
		var limit time.Duration
		var err error
		n.store, err = whole.Open(n.Context(), redistest.Client(n.T, n.redis), redisstore.Options{
			Shards: 1, Quota: func(string) redisstore.Quota { return redisstore.Quota{MaxDelay: limit} },
		})
		require.NoError(n, err)
		n.useTokens()
		n.submit(`"id":"o1"`)
		for _, c := range []struct {
			field, value string
			limit        time.Duration
			shown        string
		}{
			{"delay", `"8d"`, 7 * 24 * time.Hour, "7d"},
			{"delay_ms", `1e10,"delay":null`, 36 * time.Hour, "1d12h"},
			{"at", `"2030-01-02T09:00:00Z","at_ms":null`, 90 * time.Minute, "1h30m"},
			{"at_ms", `1893456000000`, 61 * time.Second, "1m1s"},
		} {
			limit = c.limit
			due := fmt.Sprintf(`%q:%s`, c.field, c.value)
			tooFar := `{"topic":"orders","body":{"delay_ms":1},` + due + `}`
			for call, body := range map[string]string{"POST /v1/messages": tooFar, "PUT /v1/messages/o1": tooFar, "PATCH /v1/messages/o1": `{` + due + `}`} {
				assert.Equal(n, c.field, n.expectProblem(400, "invalid_field", " of "+c.shown+" at most", call, body).fields["field"], call)
			}
			results := n.submitBatch(order(), `7`, order(`"delay_ms":1`), tooFar)
			assert.Equal(n, c.field, wire.ProblemOf(results[3].Err).Field)
		}
	})
}

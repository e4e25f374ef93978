package httpapi

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// node is the API on a real store, with one shard and a fake clock.
type node struct {
	*testing.T
	api   *server
	store redisstore.View
	redis *miniredis.Miniredis
	lease *redisstore.Lease
	log   bytes.Buffer
	// token, if set, goes with each call of expect.
	token string
}

func withNode(t *testing.T, test func(n *node)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := &node{T: t, redis: redistest.Server(t)}
		var err error
		n.store, err = whole.Open(t.Context(), redistest.Client(t, n.redis), redisstore.Options{Shards: 1, Check: checkAsRocketMQ})
		require.NoError(t, err)
		n.useTokens()
		test(n)
	})
}

// useTokens starts the API afresh, on the same store.
func (n *node) useTokens(tokens ...access.Token) {
	logger := slog.New(slog.NewTextHandler(&n.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	in := intake.New(n.store, intake.Options{Room: "east"})
	n.api, _ = New(Options{Intake: in, Store: n.store, Tokens: tokens, Hosts: []string{"example.com"}, Logger: logger}).(*server)
}

// anyStore is all that the API asks of a store. A fake embeds the real one, and overrides some calls.
type anyStore interface {
	Store
	intake.Store
}

// everyScope gives each caller the same fake.
type everyScope struct{ fake anyStore }

func (s everyScope) Within(topicset.Set) anyStore { return s.fake }

// useStore puts a fake behind the running API and its callers' intakes.
func (n *node) useStore(fake anyStore) {
	n.api.store = fake
	in := intake.New(everyScope{fake}, intake.Options{})
	for i := range n.api.callers {
		n.api.callers[i].intake = in.Within(n.api.callers[i].Scope())
	}
}

// as returns the node with its later calls made by the token's holder.
func (n *node) as(token access.Token) *node {
	n.token = token.Secret
	return n
}

func bearing(secret string, r *http.Request) *http.Request {
	if secret != "" {
		r.Header.Set("Authorization", "Bearer "+secret)
	}
	return r
}

// checkAsRocketMQ stands for a destination's own refusals.
func checkAsRocketMQ(m *message.Message) error {
	if len(m.Body) == 0 {
		return wire.Invalid("body", "it is empty")
	}
	return convert.CheckLabels(m)
}

// answer is a response, with the fields of its JSON.
type answer struct {
	*httptest.ResponseRecorder
	fields map[string]any
}

// send serves a request, and checks the answer against the OpenAPI document.
func (n *node) send(r *http.Request) answer {
	n.Helper()
	a := answer{ResponseRecorder: httptest.NewRecorder()}
	n.api.ServeHTTP(a, r)
	checkResponse(n.T, r, a.ResponseRecorder)
	if strings.HasSuffix(a.Header().Get("Content-Type"), "json") {
		require.NoError(n, json.Unmarshal(a.Body.Bytes(), &a.fields))
	}
	return a
}

// expect makes a call such as "GET /v1/stats". One that succeeds must also be as the document says.
func (n *node) expect(status int, call, body string) answer {
	n.Helper()
	r := bearing(n.token, newRequest(call, body))
	a := n.send(r)
	require.Equal(n, status, a.Code, "%s: %.300s", call, a.Body)
	if status < 300 {
		checkRequest(n.T, r, body)
	}
	return a
}

func (n *node) expectProblem(status int, code, detail, call, body string) answer {
	n.Helper()
	a := n.expect(status, call, body)
	assert.Equal(n, code, a.fields["code"], call)
	assert.Contains(n, a.fields["detail"], detail, call)
	return a
}

func newRequest(call, body string) *http.Request {
	method, target, _ := strings.Cut(call, " ")
	return httptest.NewRequest(method, target, strings.NewReader(body))
}

// order is a message for the topic "orders", due in a minute, with more fields.
func order(fields ...string) string {
	return `{` + strings.Join(append([]string{`"topic":"orders","body":"hi","delay":"1m"`}, fields...), ",") + `}`
}

func batch(messages ...string) string {
	return `{"messages":[` + strings.Join(messages, ",") + `]}`
}

func (n *node) submit(fields ...string) answer {
	n.Helper()
	return n.expect(http.StatusCreated, "POST /v1/messages", order(fields...))
}

// settleAll lets the orders fall due, and ends an attempt at each, as a scheduler would.
func (n *node) settleAll(settlement redisstore.Settlement) {
	n.Helper()
	time.Sleep(time.Minute)
	var err error
	if n.lease == nil {
		n.lease, err = n.store.NewNode().Acquire(n.Context(), 0, time.Hour)
		require.NoError(n, err)
	}
	claimed, _, err := n.lease.Claim(n.Context(), redisstore.ClaimRequest{Topic: "orders", MaxMessages: 100, MaxBytes: 1 << 20})
	require.NoError(n, err)
	require.NotEmpty(n, claimed.Messages)
	for settlement.Index = range claimed.Messages {
		_, err = claimed.Settle(n.Context(), settlement)
		require.NoError(n, err)
	}
}

var (
	deliver = redisstore.Settlement{Action: redisstore.Ack}
	refuse  = redisstore.Settlement{Action: redisstore.Bury, Reason: message.ReasonRefused, Error: "410 Gone"}
	timeOut = redisstore.Settlement{Action: redisstore.Retry, Delay: time.Hour, MaybeSent: true, Error: "timed out"}
)

func (n *node) counts() message.Counts {
	n.Helper()
	stats, err := wire.DecodeStats(n.expect(http.StatusOK, "GET /v1/stats", "").Body.Bytes())
	require.NoError(n, err)
	return stats.Counts
}

// msFromNow is a time as JSON decodes it.
func msFromNow(d time.Duration) float64 {
	return float64(time.Now().Add(d).UnixMilli())
}

package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// capture returns the request that a delivery makes. The format makes a URL of the receiver's host.
func capture(t *testing.T, urlFormat, secret string, delivery message.Delivery) held {
	t.Helper()
	url, requests := holdRequests(t)
	options := webhook.Options{URL: fmt.Sprintf(urlFormat, strings.TrimPrefix(url, "http://")), Secret: secret}
	call := sendtest.Start(t.Context(), t, connect(t, options), []message.Delivery{delivery})
	request := sendtest.Receive(t, requests)
	request.status <- http.StatusOK
	require.Equal(t, message.Accepted, call.Wait()[0].Verdict)
	return request
}

func TestTheRequestCarriesThePayloadAndItsHeaders(t *testing.T) {
	d := sendtest.Unkeyed(topic, 1)[0]
	d.ID, d.Attempt, d.Body = "订单 7+a/b%", 3, nil
	for b := range 256 {
		d.Body = append(d.Body, byte(b))
	}
	request := capture(t, "http://me:p%%40ss@%s/a%%2Fb?token=x%%20y", "", d)

	assert.Equal(t, http.MethodPost, request.Method)
	assert.Equal(t, "/a%2Fb?token=x%20y", request.RequestURI)
	assert.Equal(t, d.Body, request.body)
	for name, want := range map[string]string{
		"Delayd-Id":         "%E8%AE%A2%E5%8D%95%207%2Ba%2Fb%25",
		"Delayd-Topic":      topic,
		"Delayd-Due-Ms":     "1800000000000",
		"Delayd-Attempt":    "3",
		"webhook-id":        d.DeliveryID,
		"webhook-signature": "",
		"Content-Type":      "application/octet-stream",
		"Authorization":     "Basic " + base64.StdEncoding.EncodeToString([]byte("me:p@ss")),
	} {
		assert.Equal(t, want, request.Header.Get(name), name)
	}
}

func TestEveryFieldArrivesAndAnEmptyOneIsLeftOut(t *testing.T) {
	d := sendtest.Unkeyed(topic, 1)[0]
	fields := []string{"Delayd-Order-Key", "Delayd-Tag", "Delayd-Keys", "Delayd-Flag", "Delayd-Properties"}
	bare := capture(t, "http://%s", "", d).Header
	for _, name := range fields {
		assert.NotContains(t, bare, name)
	}

	d.OrderKey, d.Tag, d.Keys, d.Flag = "user 7+", "订单", []string{"a,b", "c"}, -3
	d.Properties = map[string]string{"b": "x y\r\nX-Mine: 1", "a&": "1=2"}
	header := capture(t, "http://%s", "", d).Header
	for i, want := range []string{"user%207%2B", "%E8%AE%A2%E5%8D%95", "a%2Cb%20c", "-3", "a%26=1%3D2&b=x%20y%0D%0AX-Mine%3A%201"} {
		assert.Equal(t, want, header.Get(fields[i]), fields[i])
	}
}

func TestFieldsTooLargeForHeadersAreRefusedAtSubmit(t *testing.T) {
	destination := connect(t, webhook.Options{URL: "http://127.0.0.1"})
	m := message.Message{Topic: topic, Properties: map[string]string{"p": strings.Repeat("x", 6000)}}
	require.NoError(t, destination.Check(&m))

	m.Properties["p"] = strings.Repeat("订", 700)
	var invalid *message.InvalidError
	require.ErrorAs(t, destination.Check(&m), &invalid, "it is the encoded size that counts")
	assert.Equal(t, "properties", invalid.Field)
}

// A schedule is checked before its ticks have ids, and so is a submit that gives none.
func TestAnIDThatIsMadeAfterTheCheckCannotMakeAMessageTooLarge(t *testing.T) {
	destination := connect(t, webhook.Options{URL: "http://127.0.0.1"})
	m := message.Message{Topic: topic, Properties: map[string]string{"p": strings.Repeat("x", 6<<10)}}
	for destination.Check(&m) != nil {
		m.Properties["p"] = m.Properties["p"][1:]
	}
	m.ID = strings.Repeat(":", message.MaxIDBytes)
	assert.NoError(t, destination.Check(&m))
}

func TestOnlyAKeyWithASpaceIsRefusedOfWhatRocketMQRefuses(t *testing.T) {
	destination := connect(t, webhook.Options{URL: "http://127.0.0.1"})
	m := message.Message{Topic: "orders.created", Tag: " a|b ", Properties: map[string]string{"DELAY": "", "\x01": "\x02"}}
	require.NoError(t, destination.Check(&m))

	m.Keys = []string{"a b"}
	assert.ErrorContains(t, destination.Check(&m), `can't carry "a b"; give one word a key`)
}

func TestEachSecretAddsASignature(t *testing.T) {
	secret := func(text string) string { return "whsec_" + base64.StdEncoding.EncodeToString([]byte(text)) }
	request := capture(t, "http://%s", secret("new")+", "+secret("old"), sendtest.Unkeyed(topic, 1)[0])
	for name, isKnown := range map[string]bool{"new": true, "old": true, "other": false} {
		receiver, err := standardwebhooks.NewWebhook(secret(name))
		require.NoError(t, err)
		assert.Equal(t, isKnown, receiver.Verify(request.body, request.Header) == nil, name)
	}
}

func TestRetryAfterIsReadAsSecondsOrADateAndCapped(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"10": 10 * time.Second, "1.5": 1500 * time.Millisecond, "86400": time.Hour, "1e300": time.Hour,
		"Mon, 01 Jan 2001 00:00:30 GMT": 30 * time.Second, "Sat, 01 Jan 2000 00:00:00 GMT": 0, "Fri, 31 Dec 9999 23:59:59 GMT": time.Hour,
		"": 0, "-5": 0, "NaN": 0, "soon": 0,
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", text)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		assert.Equal(t, want, sendOne(t, connect(t, webhook.Options{URL: server.URL})).RetryAfter, text)
	}
}

func TestOnlyAWellFormedTraceContextBecomesHeaders(t *testing.T) {
	const parent = "00-11111111111111111111111111111111-2222222222222222-01"
	for _, test := range []struct{ parent, state, wantParent, wantState string }{
		{parent, "a=1,b=2", parent, "a=1,b=2"},
		{parent, "a=1\r\nX-Mine: 1", parent, ""},
		{parent + "\r\nX-Mine: 1", "a=1", "", ""},
	} {
		d := sendtest.Unkeyed(topic, 1)[0]
		d.Properties = map[string]string{"traceparent": test.parent, "tracestate": test.state}
		header := capture(t, "http://%s", "", d).Header
		assert.Equal(t, test.wantParent, header.Get("traceparent"))
		assert.Equal(t, test.wantState, header.Get("tracestate"))
		assert.NotContains(t, header, "X-Mine")
	}
}

func TestJSONIsLabelledAndSignedByTheStandardScheme(t *testing.T) {
	key := []byte("thirty-two bytes of a secret key")
	d := sendtest.Unkeyed(topic, 1)[0]
	d.Body = []byte(`{"id":1970670598291982290}`)
	before := time.Now().Unix()
	request := capture(t, "http://%s", "whsec_"+base64.StdEncoding.EncodeToString(key), d)

	timestamp, err := strconv.ParseInt(request.Header.Get("webhook-timestamp"), 10, 64)
	require.NoError(t, err)
	assert.True(t, before <= timestamp && timestamp <= time.Now().Unix(), "it is the time of the attempt")
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%s.%d.%s", d.DeliveryID, timestamp, d.Body)
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.Header.Get("webhook-signature"))
	assert.Equal(t, "application/json", request.Header.Get("Content-Type"))
}

func TestEachStatusHasItsVerdictAndNoRedirectIsFollowed(t *testing.T) {
	var status, requests atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status.Load()))
	})
	destination := connect(t, webhook.Options{URL: server.URL + "/hook"})
	for verdict, codes := range map[message.Verdict][]int32{
		message.Accepted:    {200, 202, 204, 299},
		message.Refused:     {410, 413, 415, 422},
		message.Unavailable: {408, 429, 502, 503, 504, 507, 520, 524},
		message.Failed:      {301, 302, 307, 308, 400, 401, 403, 404, 409, 500, 501},
	} {
		for _, code := range codes {
			status.Store(code)
			outcome := sendOne(t, destination)
			assert.Equal(t, verdict, outcome.Verdict, code)
			assert.Equal(t, verdict == message.Unavailable && code != 429, outcome.MaybeSent, code)
			assert.Equal(t, code == 429 || code == 503, outcome.Overloaded, code)
			assert.False(t, outcome.Down, "a receiver that answers %d may take another message", code)
			assert.Equal(t, server.URL, outcome.Endpoint, code)
			assert.Equal(t, verdict == message.Accepted, outcome.Err == nil, code)
			assert.EqualValues(t, 1, requests.Swap(0), code)
		}
	}
}

func TestNoFailureShowsASecretAndOnlyAConnectedOneMayBeSent(t *testing.T) {
	refusing := serve(t, nil)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	defer untrusted.Close()
	hanging, _ := holdRequests(t)
	garbling := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
		_ = conn.Close()
	})
	quoting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.RequestURI, http.StatusServiceUnavailable)
	})
	refusing.Close()

	for _, test := range []struct {
		url, cause string
		timeout    time.Duration
		maybeSent  bool
	}{
		{url: refusing.URL, cause: "no connection"},
		{url: untrusted.URL, cause: "certificate"},
		{url: hanging, cause: "within 1s", timeout: time.Second, maybeSent: true},
		{url: garbling.URL, cause: "without a valid HTTP answer", maybeSent: true},
		{url: quoting.URL, cause: "503 Service Unavailable", maybeSent: true},
	} {
		url := strings.Replace(test.url, "://", "://me:hunter2@", 1) + "/hook/hunter2?token=hunter2"
		outcome := sendOne(t, connect(t, webhook.Options{URL: url, Timeout: test.timeout}))
		require.ErrorContains(t, outcome.Err, test.cause)
		assert.NotContains(t, outcome.Err.Error(), "hunter2")
		assert.Equal(t, test.url, outcome.Endpoint)
		assert.Equal(t, message.Unavailable, outcome.Verdict, test.cause)
		assert.Equal(t, test.maybeSent, outcome.MaybeSent, test.cause)
		assert.Equal(t, strings.HasPrefix(outcome.Err.Error(), "no connection"), outcome.Down, test.cause)
		assert.Equal(t, outcome.Down, outcome.Unreachable, test.cause)
	}
}

func TestAPostCutOnAKeptAliveConnectionIsNotReplayed(t *testing.T) {
	peers := make(chan string, 10)
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		peers <- r.RemoteAddr
		if len(peers) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	destination := connect(t, webhook.Options{URL: server.URL})
	require.Equal(t, message.Accepted, sendOne(t, destination).Verdict)

	outcome := sendOne(t, destination)
	assert.Equal(t, message.Unavailable, outcome.Verdict)
	assert.True(t, outcome.MaybeSent)
	require.Len(t, peers, 2)
	first, second := <-peers, <-peers
	assert.Equal(t, first, second, "the connection was kept alive")
}

func TestAnAnswerWhoseBodyNeverEndsStillCounts(t *testing.T) {
	for name, filler := range map[string]string{"stalls": "", "floods": strings.Repeat("x", 1<<20)} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, filler)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		assert.Equal(t, message.Accepted, sendOne(t, connect(t, webhook.Options{URL: server.URL})).Verdict, name)
	}
}

func TestNewRefusesBadOptionsWithoutShowingSecrets(t *testing.T) {
	const url = "http://localhost/hook"
	for _, test := range []struct {
		options webhook.Options
		cause   string
	}{
		{webhook.Options{}, "URL is not valid"},
		{webhook.Options{URL: "localhost:8080/hook"}, "URL is not valid"},
		{webhook.Options{URL: "ftp://me:hunter2@localhost"}, "URL is not valid"},
		{webhook.Options{URL: "http://me:hunter2%zz@localhost"}, "URL is not valid"},
		{webhook.Options{URL: "http://:8080/?token=hunter2"}, "URL is not valid"},
		{webhook.Options{URL: "http://localhost:99999"}, "URL is not valid"},
		{webhook.Options{URL: "http://localhost/?token=hunter2 x"}, "URL is not valid"},
		{webhook.Options{URL: url, Secret: "hunter2!"}, "not base64"},
		{webhook.Options{URL: url, Timeout: -1}, "negative"},
		{webhook.Options{URL: url, Concurrency: -1}, "out of range"},
		{webhook.Options{URL: url, Concurrency: 10_001}, "out of range"},
	} {
		_, err := webhook.New(test.options)
		require.ErrorContains(t, err, test.cause, test.options.URL)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

package cli

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSendCarriesEveryFlagAndTheExactBody(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	const body = ` {"id":1970670598291982290, "x":1.0,"e":[]} `
	node.ok(t, "send", "orders", body, "--at", "2099-01-02 09:00:00+08:00", "--id", "m", "--order-key", "user-7", "--tag", "paid",
		"--key", "a,b", "--key", "c", "--property", "q=x=1,y", "--flag", "-7", "--ttl", "1h", "--room", "hz")
	assert.Regexp(t, `(?m)^flag +-7$`, node.ok(t, "get", "m"))
	assert.Contains(t, node.ok(t, "list", "--json"), `"flag":-7`)

	got := node.message(t, "get", "m")
	got.CreatedAtMs = 0
	assert.Equal(t, apiMessage{
		ID: "m", Topic: "orders", State: "scheduled", Body: body, OrderKey: "user-7", Tag: "paid", Room: "hz", TTL: got.TTL,
		Keys: []string{"a,b", "c"}, Properties: map[string]string{"q": "x=1,y"}, Flag: -7,
		DueAtMs: time.Date(2099, 1, 2, 1, 0, 0, 0, time.UTC).UnixMilli(),
	}, got)
	assert.Contains(t, got.TTL, "1h")

	binary := make([]byte, 256)
	for i := range binary {
		binary[i] = byte(i)
	}
	id := node.message(t, "send", "orders", string(binary), "--delay", "1h").ID
	assert.Equal(t, binary, node.message(t, "get", id).BodyBase64)
}

func TestEveryCallWorksOnAnAwkwardID(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	for _, id := range []string{"a{b}c", "a/b", "50%", "订单 7"} {
		assert.Contains(t, node.ok(t, "send", "orders", "x", "--delay", "1h", "--id", id), id)
		assert.True(t, node.message(t, "send", "orders", "x", "--delay", "1h", "--id", id).Duplicate)
		assert.Contains(t, node.fails(t, exitFailed, "send", "orders", "other", "--delay", "1h", "--id", id), "another")
		assert.Regexp(t, `due +.*\(in 2d\)`, node.ok(t, "reschedule", id, "--delay", "2d"))
		assert.Regexp(t, `why +it is not due yet`, node.ok(t, "get", id))
		assert.Regexp(t, `state +cancelled`, node.ok(t, "cancel", id))
		assert.Equal(t, "cancelled", node.message(t, "get", id).State)
	}
}

func TestCancelTakesAnOrderKeyAndRemembers(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	for _, key := range []string{"a", "b"} {
		node.ok(t, "send", "orders", "x", "--delay", "1h", "--id", "m", "--order-key", key)
	}
	assert.Contains(t, node.fails(t, exitFailed, "cancel", "m"), "--order-key KEY")
	assert.Equal(t, "b", node.message(t, "cancel", "m", "--order-key", "b").OrderKey)
	assert.Equal(t, "a", node.message(t, "get", "m").OrderKey)
	node.fails(t, exitFailed, "get", "m", "--order-key", "")

	assert.Contains(t, node.fails(t, exitFailed, "cancel", "early"), "--remember 1h")
	node.ok(t, "cancel", "early", "--remember", "1h")
	assert.Equal(t, "cancelled", node.message(t, "send", "orders", "x", "--delay", "0s", "--id", "early").State)
}

func TestGetSaysWhyAMessageWaitsAndOnlyAForcedCancelStopsIt(t *testing.T) {
	t.Parallel()
	hook := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) })
	node := startDev(t, "--webhook", hook, "--retry-min", "1h", "--retry-max", "1h")
	node.ok(t, "send", "orders", "x", "--delay", "0s", "--id", "m")
	require.Eventually(t, func() bool { return strings.Contains(node.ok(t, "get", "m"), "last error") }, patience, 10*time.Millisecond)
	assert.Regexp(t, `(?s)why +an attempt failed, and the next is in .*last error .*504.*maybe sent`, node.ok(t, "get", "m"))

	node.with("DELAYD_FORCE=true").fails(t, exitFailed, "cancel", "m")
	_, stderr := node.run(t, exitDone, "cancel", "m", "--force")
	assert.Contains(t, stderr, "may have it")
}

func TestAStrayVariableDoesNotChangeAMessage(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	stray := node.with("DELAYD_ID=stray", "DELAYD_TAG=latest", "DELAYD_KEY=hunter2", "DELAYD_DELAY=2h", "DELAYD_SEND_ORDER_KEY=k")
	m := stray.message(t, "send", "orders", "x")
	assert.NotEqual(t, "stray", m.ID)
	assert.Empty(t, m.Tag)
	assert.Empty(t, m.Keys)
	assert.Equal(t, "k", m.OrderKey)
	assert.Equal(t, 2*time.Hour, m.delay())
	assert.Greater(t, stray.message(t, "send", "orders", "x", "--at", "2099-01-01T00:00:00Z").delay(), 24*time.Hour, "a flag beats a variable")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	const text = "a\x1b[2J\u009b\u202e\r\n\tz"
	printed := node.ok(t, "send", "orders", text+"\xff", "--delay", "1h", "--id", "m\u202e", "--property", "p="+text) +
		node.ok(t, "get", "m\u202e") + node.ok(t, "list") + node.ok(t, "reschedule", "m\u202e", "--delay", "0s")
	node.stdout.await(t, "delivered m")
	printed += node.stdout.String()

	assert.NotRegexp(t, "[\x1b\u009b\u202e\r\t]", printed)
	assert.NotContains(t, printed, "\xff")
	assert.Equal(t, 4, strings.Count(printed, `a\x1b[2J\u009b\u202e\r\n\tz`), printed)
}

func TestListStopsAtItsLimitAndSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	for i, topic := range []string{"b", "a", "b"} {
		node.ok(t, "send", topic, "x", "--delay", fmt.Sprintf("%dh", 3-i), "--id", fmt.Sprint(i))
	}
	ids, cursor := node.page(t, "list", "--limit", "2")
	assert.Equal(t, []string{"2", "1"}, ids)
	ids, cursor = node.page(t, "list", "--cursor", cursor)
	assert.Equal(t, []string{"0"}, ids)
	assert.Empty(t, cursor)

	stdout, stderr := node.run(t, exitDone, "list", "b", "--limit", "1")
	assert.Regexp(t, `^ID .*\n2 +b +- +scheduled +in \S+ +0 +x\n$`, stdout)
	assert.Contains(t, stderr, "There are more")
	assert.JSONEq(t, `{"messages":[]}`, node.ok(t, "list", "--state", "dead", "--json"))
	assert.Regexp(t, `\na +1 +0 +0 +0\nb +2 +0 +0 +0\n\(total\) +3 `, node.ok(t, "stats"))
	assert.Contains(t, node.ok(t, "stats", "--json"), `"scheduled":3`)
}

func TestListFollowsCursorsPastEmptyPages(t *testing.T) {
	t.Parallel()
	pages := map[string]string{
		"":  `{"messages":[],"next_cursor":"1"}`,
		"1": `{"messages":[{"id":"a","state":"dead"}],"next_cursor":"2"}`,
		"2": `{"messages":[],"next_cursor":"3"}`,
		"3": `{"messages":[{"id":"b","state":"dead"}],"next_cursor":"4"}`,
		"4": `{"messages":[]}`,
	}
	url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		fmt.Fprint(w, pages[r.URL.Query().Get("cursor")])
	})
	ids, cursor := shell{}.page(t, "list", "--server", url, "--token", "secret", "--limit", "2")
	assert.Equal(t, []string{"a", "b"}, ids)
	assert.Empty(t, cursor, "only an empty page is left")
}

func TestDeadLettersAreListedRedrivenAndPurged(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	node := startDev(t, "--webhook", serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}))
	node.ok(t, "send", "kept", "x", "--delay", "0s", "--id", "k")
	node.ok(t, "send", "junk", "x", "--delay", "0s", "--id", "j")
	node.ok(t, "send", "kept", "x", "--delay", "1h", "--id", "alive")
	require.Eventually(t, func() bool {
		ids, _ := node.page(t, "dead", "list")
		return len(ids) == 2
	}, patience, 10*time.Millisecond)
	assert.Regexp(t, `^ID .*\nk .*\(refused\) .*422.*\n$`, node.ok(t, "dead", "list", "kept"))
	assert.Contains(t, node.ok(t, "get", "k"), "the destination refused it")

	assert.Regexp(t, `^REASON .*\nrefused +1 +the destination refused it\n$`, node.ok(t, "dead", "count", "kept"))
	assert.JSONEq(t, `{"messages":[]}`, node.ok(t, "dead", "list", "--reason", "expired", "--json"))
	assert.JSONEq(t, `{"purged":0}`, node.ok(t, "dead", "purge", "kept", "--reason", "expired", "--json"))

	mended.Store(true)
	node.with("DELAYD_TOPIC=kept").fails(t, exitUsage, "dead", "purge")
	assert.JSONEq(t, `{"purged":1}`, node.ok(t, "dead", "purge", "--topic", "junk", "--json"))
	assert.Equal(t, "1 dead letter of kept redriven\n", node.ok(t, "dead", "redrive", "kept"))
	node.stdout.await(t, "delivered k to kept")
	node.fails(t, exitFailed, "get", "j")
}

func TestASendWhoseOutcomeIsUnknownGivesItsID(t *testing.T) {
	t.Parallel()
	url := serveHTTP(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	stderr := shell{}.fails(t, exitFailed, "send", "orders", "x", "--delay", "1s", "--server", url)
	assert.Regexp(t, `send it again with --id \w{20}`, stderr)
}

func TestEachCommandTellsAnIDsTopicsApart(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	for _, topic := range []string{"remind", "close", "audit"} {
		node.ok(t, "send", topic, "x", "--delay", "1h", "--id", "4711")
	}
	for _, command := range []string{"get", "cancel", "reschedule --delay 0s"} {
		assert.Contains(t, node.with("DELAYD_TOPIC=close").fails(t, exitFailed, strings.Fields(command+" 4711")...), "--topic TOPIC")
	}
	assert.Contains(t, node.with("DELAYD_CANCEL_TOPIC=").fails(t, exitUsage, "cancel", "4711"), "DELAYD_CANCEL_TOPIC is empty")
	assert.Equal(t, "close", node.message(t, "get", "4711", "--topic", "close").Topic)
	assert.Equal(t, "close", node.message(t, "reschedule", "4711", "--topic", "close", "--delay", "2h").Topic)
	assert.Equal(t, "remind", node.message(t, "cancel", "4711", "--topic", "remind").Topic)

	node.ok(t, "send", "audit", "x", "--delay", "1h", "--id", "4712")
	node.ok(t, "send", "audit", "x", "--delay", "1h", "--id", "bystander")
	assert.Equal(t, "2 cancelled, 0 too late\n", node.ok(t, "cancel", "4711", "4712", "--topic", "audit"))
	assert.Equal(t, []string{"bystander", "4711"}, node.listed(t))
}

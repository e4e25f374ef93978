package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/message"
)

// afterABadDeploy has the messages bad-0 to bad-6, and good.
func afterABadDeploy(t *testing.T) devNode {
	t.Helper()
	node := startDev(t)
	var lines strings.Builder
	for i := range 7 {
		fmt.Fprintf(&lines, `{"id":"bad-%d","tag":"v42","body":"x","delay":"%dh"}`+"\n", i, i+1)
	}
	node.reading(lines.String()).ok(t, "send", "orders", "--file", "-")
	node.ok(t, "send", "orders", "x", "--id", "good", "--delay", "1d", "--key", "order-4711")
	return node
}

func (s shell) listed(t *testing.T, flags ...string) []string {
	t.Helper()
	ids, _ := s.page(t, append([]string{"list"}, flags...)...)
	return ids
}

func TestListTakesFiltersAndSaysWhenNothingPasses(t *testing.T) {
	t.Parallel()
	node := afterABadDeploy(t)
	assert.Equal(t, []string{"good"}, node.with("DELAYD_TAG=latest").listed(t, "--search", "4711"))
	assert.Equal(t, []string{"bad-1", "bad-2"}, node.listed(t, "--due-after", "+90m", "--due-before", "+3h30m", "--created-after", "1h", "--order-key="))
	_, stderr := node.run(t, exitDone, "list", "orders", "--created-before", "-1h", "--id-prefix", "a b")
	assert.Regexp(t, `No waiting or dead messages in orders with id prefix 'a b', created before .* \(1h ago\)`, stderr)
}

func TestACancelByFilterShowsWhatItWillDoAndAsks(t *testing.T) {
	t.Parallel()
	node := afterABadDeploy(t)
	undo := []string{"cancel", "--topic", "orders", "--tag", "v42"}

	stdout, stderr := node.run(t, exitDone, append(undo, "--dry-run", "--yes")...)
	assert.Equal(t, "7 would be cancelled, 0 too late\n", stdout)
	assert.Regexp(t, `(?s)^Found 7 messages with topic orders, tag v42.\nID .*bad-4 [^\n]*\n... and 2 more\n$`, stderr)
	assert.JSONEq(t, `{"matched":7,"cancelled":0,"too_late":0}`, node.ok(t, append(undo, "--dry-run", "--json")...))
	for _, answer := range []string{"", "\n", "n\n", "yesterday\n"} {
		stderr = node.with("DELAYD_YES=true").reading(answer).fails(t, exitFailed, undo...)
		assert.Regexp(t, `(?s)Cancel 7 messages\? .*nothing was cancelled`, stderr)
	}
	silent, typist := io.Pipe()
	defer typist.Close()
	asking := shell{node.environ, silent}.start(t, undo...)
	asking.stderr.await(t, `y/N`)
	asking.interrupt()
	assert.Equal(t, exitFailed, asking.wait())
	require.Len(t, node.listed(t), 8)

	assert.JSONEq(t, `{"matched":1,"cancelled":1,"too_late":0}`, node.ok(t, append(undo, "--due-before", "+90m", "--yes", "--json")...))
	assert.Equal(t, "6 cancelled, 0 too late\n", node.reading("Y\n").ok(t, undo...))
	assert.Equal(t, "0 cancelled, 0 too late\n", node.ok(t, undo...), "with nothing to cancel, it doesn't ask")
	assert.Equal(t, []string{"good"}, node.listed(t))
}

func TestAYesIsNotAboutMessagesThatCameAfterTheQuestion(t *testing.T) {
	t.Parallel()
	node := afterABadDeploy(t)
	keyboard, typist := io.Pipe()
	defer typist.Close()
	asking := shell{node.environ, keyboard}.start(t, "cancel", "--topic", "orders", "--tag", "v42")
	asking.stderr.await(t, `Cancel 7 messages\?`)
	node.ok(t, "send", "orders", "x", "--id", "mended", "--tag", "v42", "--delay", "1h")
	fmt.Fprintln(typist, "y")
	assert.Equal(t, exitDone, asking.wait())
	assert.Equal(t, []string{"mended", "good"}, node.listed(t))
}

func TestNoSlipOrStrayVariableWidensACancel(t *testing.T) {
	t.Parallel()
	sh := nobody(t).with("DELAYD_TOPIC=orders", "DELAYD_YES=true")
	for args, want := range map[string]string{
		"cancel":                                      "ID is missing",
		"cancel --tag v42":                            "--topic TOPIC",
		"cancel --topic t --tag=":                     "--tag: it is empty",
		"cancel --topic t --state=":                   "--state: it must be",
		"cancel a --topic t --tag v42":                "--tag is a filter",
		"cancel a --topic=":                           "--topic: it is empty",
		"reschedule a --delay 0s --topic=":            "--topic: it is empty",
		"cancel a b --order-key k":                    "--order-key goes with exactly one ID",
		"cancel a --remember 1h --dry-run":            "--remember goes with exactly one ID",
		"cancel --topic t --remember 1h":              "--remember goes with exactly one ID",
		"cancel --topic t --due-before 1h":            "write -1h for that long ago, or +1h",
		"cancel --topic t --created-after 02:00":      "as in -2h",
		"list --created-after 5m --created-before 1h": "--created-after: it is later than --created-before",
		"dead purge t --reason=":                      "--reason: it must be refused",
	} {
		assert.Contains(t, sh.fails(t, exitUsage, strings.Fields(args)...), want, args)
	}
	assert.Contains(t, sh.with("DELAYD_CANCEL_TAG=").fails(t, exitUsage, "cancel", "--topic", "t"), "DELAYD_CANCEL_TAG is empty")
	assert.Contains(t, sh.with("DELAYD_DEAD_PURGE_REASON=").fails(t, exitUsage, "dead", "purge", "t"), "DELAYD_DEAD_PURGE_REASON is empty")
}

func TestCancelTakesSeveralIDsAndNamesThoseThatItCannot(t *testing.T) {
	t.Parallel()
	node := afterABadDeploy(t)
	assert.Equal(t, "1 would be cancelled, 0 too late\n", node.ok(t, "cancel", "good", "--dry-run"))
	assert.Equal(t, "2 cancelled, 0 too late\n", node.ok(t, "cancel", "bad-0", "bad-1", "bad-0"))
	stdout, stderr := node.run(t, exitFailed, "cancel", "bad-2", "typo")
	assert.Equal(t, "1 cancelled, 0 too late\n", stdout)
	assert.Regexp(t, `nothing has the id "typo".*\ndelayd: 1 of 2 ids could not be cancelled`, stderr)
	assert.Len(t, node.listed(t), 5)
}

// pagesOf stands for a node that gives these answers in turn, and then refuses.
func pagesOf(t *testing.T, pages ...string) string {
	t.Helper()
	answers := make(chan string, len(pages))
	for _, page := range pages {
		answers <- page
	}
	return serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		select {
		case answer := <-answers:
			fmt.Fprint(w, answer)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
}

func TestACancelByFilterFailsUnlessItStoppedEverything(t *testing.T) {
	t.Parallel()
	const now, counted = `{"now_ms":1798761600000}`, `{"matched":4}`
	const half, one, late = `{"matched":2,"cancelled":2,"next_cursor":"1"}`, `{"matched":1,"cancelled":1}`, `{"matched":1,"too_late":1}`
	undo := func(status int, pages ...string) (stdout, stderr string) {
		url := pagesOf(t, append([]string{now, counted}, pages...)...)
		return shell{}.run(t, status, "cancel", "--topic", "t", "--yes", "--json", "--server", url)
	}
	stdout, stderr := undo(exitFailed, half, late, late)
	assert.JSONEq(t, `{"matched":3,"cancelled":2,"too_late":1}`, stdout)
	assert.Regexp(t, `Another 1 had been delivered.*\n.*too late for 1 message.*--force`, stderr)
	_, stderr = undo(exitFailed, half)
	assert.Contains(t, stderr, "It stopped with at least 2 cancelled")

	stdout, _ = undo(exitDone, half, one, one, `{"matched":0}`)
	assert.JSONEq(t, `{"matched":4,"cancelled":4,"too_late":0}`, stdout, "the second pass takes one that moved behind the first")
	_, stderr = undo(exitFailed, one, one, one, one)
	assert.Contains(t, stderr, "pausing the topic")
}

func TestACancelDrawsItsProgress(t *testing.T) {
	t.Parallel()
	node, err := client.New(pagesOf(t, `{"matched":2,"cancelled":2,"next_cursor":"1"}`, `{"matched":2,"cancelled":2}`))
	require.NoError(t, err)
	defer node.CloseIdleConnections()
	var screen strings.Builder
	_, err = cancelPages(t.Context(), &remote{Client: node}, message.Query{Topic: "t"}, message.BulkOptions{}, &progress{terminal: &screen}, 4)
	require.NoError(t, err)
	assert.Regexp(t, `\[={15} {15}\]  50%  2 cancelled\r\x1b\[K$`, screen.String())
}

func TestATimeInAFilterCanCountFromNow(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"now": 0, "2h": -2 * time.Hour, "-2h": -2 * time.Hour, "2h ago": -2 * time.Hour, "+1d": 24 * time.Hour,
		"2030-01-02 12:00:00+08:00": time.Hour, fmt.Sprint(now.UnixMilli() + 5): 5 * time.Millisecond,
	} {
		got, err := parseTimeFilter(text, true, now)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.Sub(now), text)
	}
	for _, text := range []string{"", "0", "90", "-90", "+2h ago", "+-2h", "2030-01-02", "1893553200"} {
		_, err := parseTimeFilter(text, true, now)
		assert.Error(t, err, text)
	}
}

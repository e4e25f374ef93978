package cli

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

func TestGroupShowsAMirrorsQueuesAndThatNobodyReadsThemOnceItStops(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	node.ok(t, "send", "orders", "x", "--delay", "0s", "--id", "o1", "--order-key", "a")
	node.stdout.await(t, "delivered o1")
	mirror := node.start(t, "mirror", "--group", "copy", "--from", "orders", "--to", "later", "--delay", "1h", "--from-start", "--listen", "127.0.0.1:0")
	group := func() groupReport {
		return decode[groupReport](t, node.ok(t, "group", "copy", "--topic", "orders", "--json"))
	}
	require.Eventually(t, func() bool { return len(group().Unread) == 0 }, patience, 10*time.Millisecond)

	report := group()
	require.Len(t, report.Members, 1)
	assert.EqualValues(t, 3_600_000, *report.Members[0].DelayMs)
	held := report.Queues[1]
	require.NotNil(t, held.OldestAgeMs)
	assert.Equal(t, groupQueue{Queue: "devbroker:1", Owners: []string{report.Members[0].ID}, Offset: new(int64), Lag: 1, OldestAgeMs: held.OldestAgeMs}, held)

	for path, want := range map[string]string{"/status": `"cause": "on-time"`, "/metrics": `delayd_consumer_delay_seconds{cluster="rocketmq",group="copy"} 3600`} {
		response, err := http.Get("http://" + mirror.stderr.await(t, `listening addr=(\S+)`) + path)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Contains(t, string(body), want)
	}

	mirror.interrupt()
	require.Equal(t, exitDone, mirror.wait())
	table := node.ok(t, "group", "copy", "--topic", "orders")
	assert.Contains(t, table, "The group copy has no members.")
	assert.Regexp(t, `devbroker:1 +\(nobody\) +1 +\S+s +UNREAD`, table)
}

func TestTheCommandDocsGroupIsWhatIsPrinted(t *testing.T) {
	t.Parallel()
	now := time.Now()
	queue := func(id int, lag int64, age time.Duration, owners ...string) mqgroup.QueueView {
		return mqgroup.QueueView{Queue: mqgroup.Queue{BrokerName: "broker-a", QueueId: id}, Owners: owners, Saved: true, Lag: lag, OldestUnread: now.Add(-age)}
	}
	view := mqgroup.View{
		Members: []mqgroup.Member{{ID: "10.0.0.8@a", Report: mqgroup.Report{Delay: new(30 * time.Second)}}},
		Queues:  []mqgroup.QueueView{queue(0, 412, 29*time.Second, "10.0.0.8@a"), queue(1, 4630, 330*time.Second, "10.0.0.8@a"), queue(2, 9120, 11*time.Minute)},
	}
	var printed strings.Builder
	a := &app{Process: Process{Stdout: &printed}}
	require.NoError(t, a.printTabular(newGroupReport("audit", "orders", view, now), false))
	assert.Contains(t, readDoc(t, "cli.md"), printed.String())

	view.Members = append(view.Members, mqgroup.Member{ID: "silent", Err: errors.New("no answer")})
	assert.Empty(t, newGroupReport("audit", "orders", view, now).Unread, "the silent member may read it")
}

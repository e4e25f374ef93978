//go:build integration

package browser

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/testing/servers"
)

// hourToChart is the keys that move the focus from the button Hour, past Day, Month and List them, to the chart.
const hourToChart = "\t\t\t\t"

func TestABurstIsSeenBeforeItComesAndLeadsToItsMessages(t *testing.T) {
	s := newSite(t)
	burst := time.Now().Add(30 * time.Minute).Truncate(time.Minute)
	s.submit(numbered(40, fmt.Sprintf(`{"topic":"coupons","id":"c%%d","body":"x","at_ms":%d}`, burst.UnixMilli()))...)
	s.submit(numbered(3, fmt.Sprintf(`{"topic":"orders","id":"o%%d","body":"x","at_ms":%d}`, burst.Add(time.Minute).UnixMilli()))...)
	s.submit(`{"topic":"orders","body":"x","delay":"10d"}`)
	b := s.open("")
	b.see("Waiting 44", "Peak 40 messages", burst.UTC().Add(8*time.Hour).Format("Jan 2, 15:04–"), "43 in the next hour, and 1 later")
	b.click("List them")
	b.see("40 messages, and no more")

	b.visit("#/")
	b.click("Hour")
	b.press(hourToChart + kb.ArrowRight)
	b.see("Due 3 messages")
	b.press(kb.Enter)
	b.see("3 messages, and no more")

	b.visit("#/")
	b.click("Month")
	b.fill("The chart’s topic", "orders")
	b.press(kb.Enter)
	b.see("4 in the next month, and 0 later")
	b.reload()
	b.see("4 in the next month, and 0 later")
	b.click("Messages that fall due, by time")
	b.see("No live message matches")
}

func TestTheChosenBarKeepsItsTimeAsTheChartMovesOn(t *testing.T) {
	s := newSite(t)
	s.submit(`{"topic":"orders","body":"x","delay":"10m"}`)
	forecast := func(startMs int, counts string) *string {
		answer := fmt.Sprintf(`{"now_ms":%[1]d,"start_ms":%[1]d,"step_ms":60000,"counts":%s,"later":0}`, startMs, counts)
		return &answer
	}
	var answer atomic.Pointer[string]
	answer.Store(forecast(0, "[1,40,3,2]"))
	b := openTab(t, s.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		canned := r.URL.Path == "/v1/forecast"
		if canned {
			_, _ = io.WriteString(w, *answer.Load())
		}
		return !canned
	}), "")
	b.click("Hour")
	b.press(hourToChart + kb.ArrowRight)
	b.see("Due 3 messages Jan 1, 08:02–08:03")

	answer.Store(forecast(60_000, "[40,3,2,5]"))
	b.seeAfterPolls("50 in the next hour")
	assert.Contains(t, b.text(), "Due 3 messages Jan 1, 08:02–08:03")

	answer.Store(forecast(180_000, "[2,5,0,0]"))
	b.seeAfterPolls("7 in the next hour")
	assert.Contains(t, b.text(), "Due 2 messages Jan 1, 08:03–08:04", "the nearest bar stands in for one that has passed")
}

func TestTheOverviewSaysWhyMessagesAreLateWhateverTheBrowsersClock(t *testing.T) {
	s := newSite(t)
	s.call("POST /v1/topics/mail/pause", "")
	overdue := time.Now().Add(-5 * time.Hour).UnixMilli()
	s.submit(fmt.Sprintf(`{"topic":"mail","body":"x","at_ms":%d}`, overdue))
	s.awaitAnswer("/v1/cluster", `"unowned_shards":[]`)
	b := s.open("#/send")
	b.run("const now = Date.now; Date.now = () => now() + 864e5")
	b.visit("#/")
	b.see("Keeping up, except where held back Paused: 1 message overdue on mail, by up to 5 h")

	s.submit(fmt.Sprintf(`{"topic":"orders","body":"503 down for maintenance","at_ms":%d}`, overdue))
	s.awaitAnswer("/v1/messages?topic=orders", "next_attempt_at")
	b.seeAfterPolls("Falling behind 1 message overdue on orders")
	b.inspect("overview-behind")
	b.click("See why")
	b.see("Retrying", "503")
}

func TestANodeShowsWhatAnotherDeliversAndCannotReach(t *testing.T) {
	serving, stopBroker := context.WithCancel(t.Context())
	defer stopBroker()
	s := newSite(t, "rocketmq: "+startBroker(serving, t), "webhook-topics: [hooks]")
	other := servers.StartNode(t, s.node.Flags...)
	b := openTab(t, other.URL, "#/cluster")
	b.seeAfterPolls(s.node.Addr)
	b.see("2 nodes", "16 shards")

	s.submit(numbered(20, `{"topic":"orders","body":"order %d","delay":"0"}`)...)
	b.seeAfterPolls("broker-a rocketmq Up")
	b.visit("#/")
	b.seeAfterPolls("median ≤")
	b.await("/In (?!0\\/s)/.test(probe.text()) || probe.hurry()") // The other node accepted them.

	stopBroker()
	s.submit(numbered(20, `{"topic":"orders","body":"order %d","delay":"0"}`)...)
	b.seeAfterPolls("The broker broker-a can’t be reached")
	b.click("See the cluster")
	b.see("broker-a rocketmq Down")
	b.inspect("cluster-broker-down")
}

// A real cluster is in these states only for moments, or only when it is huge.
func TestUnownedShardsAnEmbeddedNodeAndAPartialForecastAreNamed(t *testing.T) {
	s := newSite(t)
	s.submit(`{"topic":"orders","body":"x","delay":"10m"}`)
	answers := map[string]string{
		"/v1/forecast": strings.Replace(s.call("GET /v1/forecast?span=hour", ""), `"partial":false`, `"partial":true`, 1),
		"/v1/cluster": `{"namespace":"shop","shards":6,"unowned_shards":[1,2,3,5],"window_ms":30000,"brokers":[],
			"rates":{"accepted":0,"cancelled":0,"delivered":0,"failed":0},"nodes":[{"id":"inside","shards":[0,4]}]}`,
	}
	b := openTab(t, s.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		answer, canned := answers[r.URL.Path]
		if canned {
			_, _ = io.WriteString(w, answer)
		}
		return !canned
	}), "")
	b.see("Needs a look No node owns shards 1–3, 5", "these are lower bounds")
	b.click("See the cluster")
	b.see("inside Embedded in another program, or just started 0, 4")
	b.inspect("cluster-unowned")
}

func TestAnOutageIsExplainedAndThePageRecovers(t *testing.T) {
	s := newSite(t)
	s.submit(`{"topic":"orders","body":"x","delay":"1h"}`)
	b := s.open("#/topics")
	b.see("orders")

	s.node.Kill()
	b.seeAfterPolls("The node doesn’t answer")
	b.see("What is below is from", "orders")
	b.inspect("node-away")
	b.click("Pause orders")
	b.click("Pause")
	b.see("This may or may not have taken effect")
	b.click("Back")
	s.node.Start(t)
	b.seeNoAfterPolls("doesn’t answer")

	b.visit("#/")
	b.seeAfterPolls("Keeping up")
	s.redis.Kill()
	b.seeNoAfterPolls("Keeping up") // The chart polls apart, and may fail first.
	b.see("Redis is not answering", "delayd doctor", "What is below is from", "Waiting 1")
	b.inspect("redis-away")
}

func TestTheThemeFollowsTheSystemUntilOneIsChosen(t *testing.T) {
	b := newSite(t).open("#/send")
	background := func() string { return eval[string](b, "getComputedStyle(document.body).backgroundColor") }
	light := background()
	b.prefer("dark")
	assert.NotEqual(t, light, background())
	b.choose("Theme", "light")
	b.reload()
	assert.Equal(t, light, background())
}

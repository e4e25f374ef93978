package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/cli/loadtest"
)

func TestBenchMeasuresThroughRocketMQ(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	stdout := node.ok(t, "bench", "--rate=200", "--duration=100ms", "--delay=100ms", "--order-keys=3", "--batch=1")
	assert.Regexp(t, `(?s)^accepted +20 of 20, .*arrived +20, .*early +0\nmissing +0\nrepeated +0\n.*p99 .*LATE BY.*100.00% +#`, stdout)
	assert.Contains(t, node.fails(t, exitFailed, "bench", "--listen=0.0.0.0:0", "--allow-unauthenticated"), "give --rocketmq in place of --listen")
}

func TestBenchCanBeTheWebhook(t *testing.T) {
	t.Parallel()
	vacated := httptest.NewServer(nil)
	vacated.Close()
	node := startDev(t, "--webhook", vacated.URL)
	stdout := node.ok(t, "bench", "--burst=30", "--delay=100ms", "--json", "--listen", vacated.Listener.Addr().String())
	report := decode[loadtest.Report](t, stdout)
	assert.Equal(t, []int{30, 30, 0}, []int{report.Accepted, report.Arrived, report.Missing})
}

func TestBenchSendsNothingToAWebhookUnasked(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	node := startDev(t, "--webhook", serveHTTP(t, func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	assert.Contains(t, node.fails(t, exitFailed, "bench"), "give that address as --listen")
	ids, _ := node.page(t, "list")
	assert.Empty(t, ids)
	assert.Zero(t, posts.Load())
}

func TestBenchCancelsItsMessagesOnCtrlC(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	node.ok(t, "send", loadtest.TopicPrefix, "another's", "--id=other", "--delay=1h")
	bench := node.start(t, "bench", "--burst=20", "--delay=1h", "--order-keys=2")
	bench.stderr.await(t, "Ctrl-C")
	assert.Eventually(t, func() bool { ids, _ := node.page(t, "list"); return len(ids) == 21 }, patience, patience/6000)
	bench.interrupt()
	assert.Equal(t, exitFailed, bench.wait())
	assert.Regexp(t, `cancelled +20\n`, bench.stdout.String())
	ids, _ := node.page(t, "list")
	assert.Equal(t, []string{"other"}, ids)
}

func TestBenchRefusesALoadPastItsLimits(t *testing.T) {
	t.Parallel()
	sh := nobody(t)
	for args, want := range map[string]string{
		"--topic orders":                "must start with delayd-bench",
		"--listen 0.0.0.0:7490":         "or add --allow-unauthenticated",
		"--burst 5 --rate 5":            "keep one",
		"--delay 2h":                    "--delay: it can be at most 1h",
		"--rate 1 --duration 10ms":      "come to 0 messages",
		"--rate 1000000 --duration 11s": "come to 11000000 messages",
		"--burst 5000 --size 1000000":   "would wait in Redis at once",
		"--size 100000 --batch 1000":    "would be in requests at once",
	} {
		assert.Contains(t, sh.fails(t, exitUsage, strings.Fields("bench "+args)...), want)
	}
}

//go:build integration

package integration_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const alertRules = "../deploy/prometheus/alerts.yml"

func (n *node) fetch(path string) string {
	n.t.Helper()
	response, err := http.Get(n.URL + path)
	require.NoError(n.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	require.Equal(n.t, http.StatusOK, response.StatusCode, "%s", text)
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	_, err := exec.LookPath("promtool")
	require.NoError(t, err, "install Prometheus's promtool")
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// scrapeOfEverything returns the metrics of a node that has had reason to show each series that a rule selects.
func scrapeOfEverything(t *testing.T) string {
	t.Helper()
	broker, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, devbroker.New(devbroker.Options{}).Serve(t.Context(), broker)) })
	t.Cleanup(serving.Wait)
	n := startNode(t, "--redis", servers.Redis(t).URL, "--rocketmq", broker.Addr().String(),
		"--gateway-listen", "127.0.0.1:0", "--relay-inbox", "inbox", "--relay-topics", "orders")
	n.submit(numbered("orders", 1, nil)...)
	n.drained()
	_, err = n.Pause(t.Context(), "paused")
	require.NoError(t, err)
	_, err = n.Limit(t.Context(), "limited", 1)
	require.NoError(t, err)
	for _, topic := range []string{"orders", "paused", "limited"} {
		n.submit(message.Message{Topic: topic, Body: []byte("x"), Due: message.After(time.Hour)})
	}
	var metrics string
	waitFor(t, "the relay to have a queue", func() bool {
		metrics = n.fetch("/metrics")
		return strings.Contains(metrics, "delayd_consumer_late_seconds{")
	})
	return metrics
}

func TestTheAlertRulesWorkOnTheRealMetrics(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertRules)
	promtool(t, "", "test", "rules", "../deploy/prometheus/alerts_test.yml")
	metrics := scrapeOfEverything(t)
	promtool(t, metrics, "check", "metrics")

	// promtool's series are made up, and would pass with a metric that no node has.
	series := strings.Split(metrics, "\n")
	for expression := range strings.SplitSeq(readText(t, alertRules), "- alert:") {
		var labels []string
		for _, grouping := range regexp.MustCompile(`by \(job, (.*?)\)`).FindAllStringSubmatch(expression, -1) {
			labels = append(labels, strings.Split(grouping[1], ", ")...)
		}
		for _, selector := range regexp.MustCompile(`(delayd_\w+)(?:\{(\w+)[=!~]+"(.*?)"\})?`).FindAllStringSubmatch(expression, -1) {
			name, label, values := selector[1], selector[2], selector[3]
			for value := range strings.SplitSeq(values, "|") {
				assert.True(t, slices.ContainsFunc(series, func(line string) bool {
					return regexp.MustCompile(`^`+name+`[{ ]`).MatchString(line) &&
						(label == "" || strings.Contains(line, label+`="`+value+`"`)) &&
						!slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label+"=") })
				}), "no series fits %s, by %v", selector[0], labels)
			}
		}
	}

	for _, outcome := range relay.Outcomes() {
		pattern := `delayd_relay_messages_total\{outcome=~"[\w|]*\b` + string(outcome) + `\b`
		assert.Equal(t, outcome.IsReject(), regexp.MustCompile(pattern).MatchString(readText(t, alertRules)), "the rule on rejects, of %s", outcome)
	}

	// The manual's table is generated from `delayd dev`, which might lack a metric that a real Redis gives.
	manual := readText(t, "../docs/reference/monitoring.md")
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (\w+)`).FindAllStringSubmatch(metrics, -1) {
		documented := regexp.MustCompile(`^(delayd_(go|process)_).*`).ReplaceAllString(family[1], "$1*")
		assert.Regexp(t, "`"+regexp.QuoteMeta(documented)+"[`{]", manual)
	}
}

func TestAnyNodeGivesTheWholeClustersFiguresEvenOnAFullRedis(t *testing.T) {
	t.Parallel()
	redis := servers.Redis(t)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	flags := []string{"--redis", redis.URL, "--webhook", receiver.URL}
	first, second := startNode(t, flags...), startNode(t, flags...)
	shows := func(n *node, holds func(overview.Cluster) bool) func() bool {
		return func() bool {
			var cluster overview.Cluster
			require.NoError(t, json.Unmarshal([]byte(n.fetch("/v1/cluster")), &cluster))
			return holds(cluster)
		}
	}
	waitFor(t, "the nodes to share the shards", shows(first, func(c overview.Cluster) bool {
		return len(c.Nodes) == 2 && len(c.Nodes[0].Shards) == 8 && len(c.Nodes[1].Shards) == 8
	}))

	_, err := first.Pause(t.Context(), "orders")
	require.NoError(t, err)
	first.submit(numbered("orders", 200, nil)...)
	require.NoError(t, redis.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
	_, err = first.Resume(t.Context(), "orders")
	require.NoError(t, err)
	for _, n := range []*node{first, second} {
		waitFor(t, "both nodes' deliveries to show", shows(n, func(c overview.Cluster) bool {
			return c.Lateness != nil && c.Lateness.Count == 200 && c.Rates.Accepted > 0 &&
				c.Nodes[0].Rates.Delivered > 0 && c.Nodes[1].Rates.Delivered > 0
		}))
	}
}

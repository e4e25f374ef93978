package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/delayd/delayd/bench/internal/results"
)

// A table has a row for each subject of a part, and a column for each metric.
type table struct {
	part, corner string
	subjects     []string
	metrics      []results.Metric
}

var (
	peers    = []string{"asynq", "asynq-tuned", "bullmq"}
	systems  = slices.Concat([]string{"delayd", "delayd-http", "delayd-gateway"}, peers, []string{"timer", "timer-rocksdb", "floor"})
	backlogs = []string{"200k", "2m", "10m"}
	shapes   = []string{"plain", "1000-keys", "key-each", "1000-topics", "2kib-json", "64kib", "1mib"}

	brokerMetrics = []results.Metric{
		results.DrainRate, results.MedianLateness, results.TailLateness, results.Early, results.SubmitRate, results.PlainRate,
	}
	scenarioMetrics = []results.Metric{
		results.DrainRate, results.TailLateness, results.SubmitRate, results.CancelRate, results.NodeMemory, results.ServerMemory,
		results.WaitingBytes, results.LongestCommand,
	}
)

// tables are named as their markers are. A row or a column with no figures is left out.
var tables = map[string]table{
	"drain":      {"drain", "system", systems, []results.Metric{results.DrainRate, results.LongestCommand}},
	"lateness":   {"lateness", "system", systems, []results.Metric{results.MedianLateness, results.TailLateness, results.Early}},
	"calls":      {"calls", "system", systems, []results.Metric{results.SubmitRate, results.CancelRate, results.HealthzRate}},
	"batches":    {"batches", "system", systems, []results.Metric{results.BatchRate, results.WaitingBytes}},
	"rocketmq":   {"rocketmq", "system", systems, brokerMetrics},
	"rocketmq55": {"rocketmq55", "system", systems, brokerMetrics},
	"idle":       {"idle", "messages", shapes, []results.Metric{results.RedisIdleCPU, results.NodeIdleCPU}},
	"growth":     {"growth", "waiting", backlogs, scenarioMetrics},
	"shapes":     {"shapes", "messages", shapes, scenarioMetrics},
	"kvrocks":    {"kvrocks", "store", []string{"kvrocks"}, scenarioMetrics},
	"cost": {"cost", "submitted", []string{"batches", "singles", "cluster"}, []results.Metric{
		results.RedisSubmitCPU, results.RedisDeliveryCPU, results.NodeSubmitCPU, results.NodeDeliveryCPU,
	}},
}

var titles = map[string]string{
	"delayd-http": "delayd, over HTTP", "asynq": "asynq, as it comes", "asynq-tuned": "asynq, tuned", "bullmq": "BullMQ",
	"delayd-gateway": "delayd's gateway", "timer-rocksdb": "RocketMQ 5.5's timer",
	"timer": "RocketMQ's timer", "floor": "the floor", "kvrocks": "Kvrocks",
	"200k": "200,000", "2m": "2,000,000", "10m": "10,000,000",
	"1000-keys": "1,000 order keys", "key-each": "an order key each", "1000-topics": "1,000 topics",
	"2kib-json": "2 KiB of JSON", "64kib": "64 KiB", "1mib": "1 MiB",
	"batches": "in batches", "singles": "one at a time", "cluster": "in batches, to three masters",
}

func title(subject string) string { return cmp.Or(titles[subject], subject) }

var headings = map[results.Metric]string{
	results.DrainRate: "drained a second", results.SubmitRate: "submits a second", results.BatchRate: "messages a second",
	results.PlainRate: "plain sends a second", results.CancelRate: "cancels a second", results.HealthzRate: "`/healthz` a second",
	results.MedianLateness: "median lateness, ms", results.TailLateness: "p99 lateness, ms", results.Early: "early, %",
	results.LongestCommand: "longest Redis command, ms", results.WaitingBytes: "Redis bytes a waiting message",
	results.NodeMemory: "node's peak, MiB", results.ServerMemory: "server's peak, MiB",
	results.RedisSubmitCPU: "Redis, µs a submit", results.RedisDeliveryCPU: "Redis, µs a delivery",
	results.NodeSubmitCPU: "node, µs a submit", results.NodeDeliveryCPU: "node, µs a delivery",
	results.RedisIdleCPU: "Redis, % of a core", results.NodeIdleCPU: "node, % of a core",
}

const notMeasured = "Not measured.\n"

func (r report) table(t table) string {
	measured := func(subject string, metric results.Metric) bool {
		return len(r.series(t.part, subject, metric).Rounds) > 0
	}
	rows := [][]string{{t.corner}}
	var metrics []results.Metric
	for _, metric := range t.metrics {
		if slices.ContainsFunc(t.subjects, func(subject string) bool { return measured(subject, metric) }) {
			metrics, rows[0] = append(metrics, metric), append(rows[0], headings[metric])
		}
	}
	for _, subject := range t.subjects {
		row := []string{title(subject)}
		for _, metric := range metrics {
			row = append(row, cell(r.series(t.part, subject, metric), metric))
		}
		if slices.ContainsFunc(metrics, func(metric results.Metric) bool { return measured(subject, metric) }) {
			rows = append(rows, row)
		}
	}
	if len(rows) == 1 {
		return notMeasured
	}
	return markdown(rows)
}

func cell(s results.Series, metric results.Metric) string {
	if len(s.Rounds) == 0 {
		return ""
	}
	if metric == results.LongestCommand {
		return noCommand.ReplaceAllString(s.String(), "${1}under 1$2")
	}
	return s.String()
}

// noCommand matches a longest command of 0, which means that none was slow enough for Redis to log.
var noCommand = regexp.MustCompile(`(^|\()0( |$)`)

const clusterMasters = 3

func (r report) cluster() string {
	if len(r.series("cost", "cluster", results.MasterCPU(1)).Rounds) == 0 {
		return notMeasured
	}
	rows := [][]string{{"master", "share of processor time, %", "share of data, %"}}
	for master := 1; master <= clusterMasters; master++ {
		rows = append(rows, []string{
			fmt.Sprint(master),
			r.series("cost", "cluster", results.MasterCPU(master)).String(), r.series("cost", "cluster", results.MasterMemory(master)).String(),
		})
	}
	return markdown(rows)
}

// sizing estimates what a deployment needs, from the cost of one message.
func (r report) sizing() string {
	const (
		gib, masterGiB = 1 << 30, 16
		// A master is given no more work than this share of a core.
		masterLoad                  = 0.5
		waitSeconds, receiptSeconds = 3600, 600
	)
	cost := func(metric results.Metric) float64 { return r.series("cost", "batches", metric).Median() / 1e6 }
	waitingBytes, receiptBytes := r.series("batches", "delayd", results.WaitingBytes).Median(), r.series("drain", "delayd", results.DeliveredBytes).Median()
	redisSeconds, nodeSeconds := cost(results.RedisSubmitCPU)+cost(results.RedisDeliveryCPU), cost(results.NodeSubmitCPU)+cost(results.NodeDeliveryCPU)
	if math.IsNaN(waitingBytes + receiptBytes + redisSeconds + nodeSeconds) {
		return notMeasured
	}
	rows := [][]string{{"waiting", "messages a second", "Redis, GiB", "Redis, cores", "masters", "nodes, cores"}}
	for waiting := 1e6; waiting <= 1e9; waiting *= 10 {
		rate := waiting / waitSeconds
		memory := (waiting*waitingBytes + rate*receiptSeconds*receiptBytes) / gib
		var row []string
		for _, value := range []float64{
			waiting, rate, memory, rate * redisSeconds, math.Ceil(max(memory/masterGiB, rate*redisSeconds/masterLoad)), rate * nodeSeconds,
		} {
			row = append(row, results.Format(value))
		}
		rows = append(rows, row)
	}
	return fmt.Sprintf("Calculated, not measured. Each message is submitted in a batch, waits an hour, and leaves a receipt of %s bytes for ten minutes. "+
		"A master holds at most %d GiB and uses at most half a core. Replicas come on top, and a namespace needs at least a shard for each master.\n\n",
		results.Format(receiptBytes), masterGiB) + markdown(rows)
}

func (r report) settings() string {
	rows := [][]string{{"system", "settings"}}
	for _, name := range append(slices.Clone(systems), "kvrocks") {
		if text := r.Settings[name]; text != "" {
			rows = append(rows, []string{title(name), text})
		}
	}
	return markdown(rows)
}

// machine has a line for each set of hardware and versions that a part was measured with.
func (r report) machine() string {
	partsWith := map[string][]string{}
	for key, series := range r.Series {
		run := r.Runs[series.Run]
		facts := []string{fmt.Sprintf("%d cores of %s, %d GiB of memory", run.Cores, run.CPU, run.MemoryGiB)}
		for _, name := range slices.Sorted(maps.Keys(run.Versions)) {
			facts = append(facts, name+" "+run.Versions[name])
		}
		if run.Scale != 1 {
			facts = append(facts, fmt.Sprintf("**at %g of the workload**", run.Scale))
		}
		text := strings.Join(facts, ", ")
		if part, _, _ := strings.Cut(key, "/"); !slices.Contains(partsWith[text], part) {
			partsWith[text] = append(partsWith[text], part)
		}
	}
	var lines []string
	for text, parts := range partsWith {
		if len(partsWith) > 1 {
			slices.Sort(parts)
			text = "- " + strings.Join(parts, ", ") + ": " + text
		}
		lines = append(lines, text+".\n")
	}
	slices.Sort(lines)
	return cmp.Or(strings.Join(lines, ""), notMeasured)
}

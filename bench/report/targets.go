package main

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/delayd/delayd/bench/internal/results"
)

// A figure is a number from the results. It is NaN if anything that it rests on is missing.
type figure struct {
	value float64
	// of is the subject, and run is when it was measured, or mixedRuns.
	of, run string
}

const mixedRuns = "mixed"

func (f figure) over(other figure) figure {
	ratio := figure{f.value / other.value, other.of, f.run}
	if f.run != other.run {
		ratio.run = mixedRuns
	}
	return ratio
}

func (r report) median(part, subject string, metric results.Metric) figure {
	s := r.series(part, subject, metric)
	return figure{s.Median(), title(subject), s.Run}
}

// worstRound is for a limit that must hold every time.
func (r report) worstRound(part, subject string, metric results.Metric) figure {
	s := r.series(part, subject, metric)
	return figure{s.Max(), title(subject), s.Run}
}

// extreme returns the highest of the subjects' figures, or with a sign of -1 the lowest.
func extreme(sign float64, subjects []string, of func(subject string) figure) figure {
	best := figure{value: math.NaN()}
	for i, subject := range subjects {
		f := of(subject)
		if math.IsNaN(f.value) {
			return f
		}
		if i == 0 || sign*f.value > sign*best.value {
			best = f
		}
	}
	return best
}

func (r report) highest(part string, metric results.Metric, subjects ...string) figure {
	return extreme(1, subjects, func(subject string) figure { return r.median(part, subject, metric) })
}

func (r report) lowest(part string, metric results.Metric, subjects ...string) figure {
	return extreme(-1, subjects, func(subject string) figure { return r.median(part, subject, metric) })
}

func (r report) highestRound(part string, metric results.Metric, subjects ...string) figure {
	return extreme(1, subjects, func(subject string) figure { return r.worstRound(part, subject, metric) })
}

// ofDelayd returns each series of a metric that isn't a peer's or the floor's, by its key.
func (r report) ofDelayd(metric results.Metric) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(r.Series)) {
		path := strings.Split(key, "/")
		if path[2] == string(metric) && (strings.HasPrefix(path[1], "delayd") || !slices.Contains(systems, path[1])) {
			keys = append(keys, key)
		}
	}
	return keys
}

// worstAnywhere is delayd's highest round of a metric in any part.
func (r report) worstAnywhere(metric results.Metric) figure {
	return extreme(1, r.ofDelayd(metric), func(key string) figure {
		path := strings.Split(key, "/")
		f := r.worstRound(path[0], path[1], metric)
		f.of = path[0] + ", " + f.of
		return f
	})
}

type comparison string

const (
	atLeast comparison = "at least"
	atMost  comparison = "at most"
	under   comparison = "under"
)

// A target bounds a figure. Its text has {} where the figure's subject goes.
type target struct {
	text   string
	figure figure
	must   comparison
	bound  float64
	unit   string
}

const times = "×"

func (r report) targets() []target {
	const drain, late, submit, cancel = results.DrainRate, results.TailLateness, results.SubmitRate, results.CancelRate
	beside := func(part string, metric results.Metric, other string) figure {
		return r.median(part, "delayd", metric).over(r.median(part, other, metric))
	}
	throughGateway := func(metric results.Metric) figure {
		return r.median("rocketmq", "delayd-gateway", metric).over(r.median("rocketmq", "timer", metric))
	}
	fastestPeer := r.highest("drain", drain, peers...)
	neverEarly := slices.DeleteFunc(slices.Clone(peers), func(peer string) bool { return r.series("lateness", peer, results.Early).Max() > 0 })
	cancelShare := func(part, subject string) figure {
		return r.median(part, subject, cancel).over(r.median(part, subject, submit))
	}
	spread := func(metric results.Metric) figure {
		return r.lowest("growth", metric, backlogs...).over(r.highest("growth", metric, backlogs...))
	}
	waitingBytes := r.median("batches", "delayd", results.WaitingBytes)
	overHTTP := func(part string, metric results.Metric) figure { return r.median(part, "delayd-http", metric) }

	return []target{
		{"Drain, against the fastest Redis peer ({})", r.median("drain", "delayd", drain).over(fastestPeer), atLeast, 20, times},
		{"Drain, against the floor", beside("drain", drain, "floor"), atLeast, 0.45, times},
		{"Burst into RocketMQ, against its timer", beside("rocketmq", drain, "timer"), atLeast, 1.5, times},
		{"p99 lateness at a consumer, against that timer", beside("rocketmq", late, "timer"), atMost, 0.1, times},
		{"Messages that came early, in any round", r.worstAnywhere(results.Early), atMost, 0, "%"},
		{"p99 lateness, against the floor", beside("lateness", late, "floor"), atMost, 2, times},
		{
			"p99 lateness, against the best peer that is never early ({})",
			r.median("lateness", "delayd", late).over(r.lowest("lateness", late, neverEarly...)), atMost, 0.25, times,
		},
		{"Single submits, against {}", r.median("calls", "delayd", submit).over(r.highest("calls", submit, "asynq", "asynq-tuned")), atLeast, 2, times},
		{"Single submits, against RocketMQ's timer", beside("rocketmq", submit, "timer"), atLeast, 4, times},
		{"Delayed sends through the gateway, against that timer", throughGateway(submit), atLeast, 3, times},
		{"Plain sends through the gateway, against direct ones", throughGateway(results.PlainRate), atLeast, 0.8, times},
		{
			"Batches over HTTP, against BullMQ's bulk add",
			overHTTP("batches", results.BatchRate).over(r.median("batches", "bullmq", results.BatchRate)), atLeast, 5, times,
		},
		{"Single submits over HTTP, against `/healthz`", overHTTP("calls", submit).over(overHTTP("calls", results.HealthzRate)), atLeast, 0.6, times},
		{"Cancels, against submits", cancelShare("calls", "delayd"), atLeast, 0.5, times},
		{
			"The same behind a backlog, at worst ({})",
			extreme(-1, backlogs, func(backlog string) figure { return cancelShare("growth", backlog) }), atLeast, 0.5, times,
		},
		{"Redis memory for a waiting message", waitingBytes, atMost, 550, " bytes"},
		{"The same, against the smallest peer's ({})", waitingBytes.over(r.lowest("batches", results.WaitingBytes, "asynq-tuned", "bullmq")), under, 1, times},
		{"Idle Redis, of a core", r.highest("idle", results.RedisIdleCPU, "plain", "1000-topics"), under, 1, "%"},
		{"Idle node, of a core", r.highest("idle", results.NodeIdleCPU, "plain", "1000-topics"), under, 1, "%"},
		{"Longest Redis command, in any round ({})", r.worstAnywhere(results.LongestCommand), under, 10, " ms"},
		{"Drain behind the worst backlog, against the best", spread(drain), atLeast, 0.5, times},
		{"Submits behind the worst backlog, against the best", spread(submit), atLeast, 0.5, times},
		{"Cancels behind the worst backlog, against the best", spread(cancel), atLeast, 0.5, times},
		{"A node's peak memory, with any backlog", r.highestRound("growth", results.NodeMemory, backlogs...), under, 150, " MiB"},
		{"The same, with any shape ({})", r.highestRound("shapes", results.NodeMemory, shapes...), under, 150, " MiB"},
		{"Kvrocks's peak memory, with 10,000,000 waiting", r.worstRound("kvrocks", "kvrocks", results.ServerMemory), under, 1024, " MiB"},
		{"Drain on Kvrocks, against the fastest Redis peer", r.median("kvrocks", "kvrocks", drain).over(fastestPeer), atLeast, 4, times},
	}
}

func (t target) met() bool {
	order := cmp.Compare(t.figure.value, t.bound)
	return map[comparison]bool{atLeast: order >= 0, atMost: order <= 0, under: order < 0}[t.must]
}

func (r report) targetTable() string {
	rows := [][]string{{"measure", "target", "result", "verdict"}}
	for _, t := range r.targets() {
		result, verdict := results.Format(t.figure.value)+t.unit, "**missed**"
		if t.figure.run == mixedRuns {
			result += ", from separate runs"
		}
		if math.IsNaN(t.figure.value) {
			result, verdict, t.figure.of = "", "not measured", "?"
		} else if t.met() {
			verdict = "met"
		}
		rows = append(rows, []string{
			strings.Replace(t.text, "{}", t.figure.of, 1), string(t.must) + " " + strconv.FormatFloat(t.bound, 'f', -1, 64) + t.unit, result, verdict,
		})
	}
	return markdown(rows)
}

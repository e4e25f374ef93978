package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/bench/internal/results"
)

type rounds map[string][]float64

func reportOf(series rounds) report {
	file := results.New()
	for key, values := range series {
		file.Series[key] = results.Series{Run: "first", Rounds: values}
	}
	return report{file}
}

func drains(delayd ...float64) report {
	return reportOf(rounds{
		"drain/delayd/drained_per_second": delayd, "drain/asynq/drained_per_second": {4000},
		"drain/asynq-tuned/drained_per_second": {8000}, "drain/bullmq/drained_per_second": {7000},
	})
}

func TestATargetIsJudgedByTheMedianAgainstTheBestPeer(t *testing.T) {
	const row = "| Drain, against the fastest Redis peer (asynq, tuned) | at least 20× | "
	assert.Contains(t, drains(1, 160_000, 170_000).targetTable(), row+"20× | met |")
	assert.Contains(t, drains(150_000, 156_000, 900_000).targetTable(), row+"19.5× | **missed** |")
}

func TestATargetIsNotMetWhileAPeerIsMissing(t *testing.T) {
	r := drains(900_000)
	delete(r.Series, "drain/bullmq/drained_per_second")
	assert.NotContains(t, r.targetTable(), "| met |")
	assert.NotContains(t, r.targetTable(), "missed")
}

func TestARatioOfSeparateRunsSaysSo(t *testing.T) {
	r := drains(1)
	r.Add("second", "drain/delayd/drained_per_second", 240_000)
	assert.Contains(t, r.targetTable(), "| 30×, from separate runs | met |")
}

func TestAPeerThatIsEverEarlyIsNoStandardOfLateness(t *testing.T) {
	table := reportOf(rounds{
		"lateness/delayd/lateness_p99_ms": {2}, "lateness/asynq/lateness_p99_ms": {4000}, "lateness/bullmq/lateness_p99_ms": {10},
		"lateness/asynq-tuned/lateness_p99_ms": {1}, "lateness/asynq-tuned/early_percent": {0, 0, 3},
		"lateness/delayd/early_percent": {0, 0, 0},
	}).targetTable()
	assert.Contains(t, table, "never early (BullMQ) | at most 0.25× | 0.2× | met |")
	assert.Contains(t, table, "came early, in any round | at most 0% | 0% | met |")
}

func TestTheLongestCommandIsDelaydsWorstRoundInAnyPart(t *testing.T) {
	table := reportOf(rounds{
		"drain/delayd/longest_command_ms": {4, 4, 4}, "growth/10m/longest_command_ms": {0, 2, 10}, "drain/bullmq/longest_command_ms": {50},
	}).targetTable()
	assert.Contains(t, table, "(growth, 10,000,000) | under 10 ms | 10 ms | **missed** |")
}

func TestSizingMultipliesOutOneMessagesCost(t *testing.T) {
	sizing := reportOf(rounds{
		"batches/delayd/waiting_message_bytes": {500}, "drain/delayd/delivered_message_bytes": {120},
		"cost/batches/redis_submit_us": {8}, "cost/batches/redis_delivery_us": {10},
		"cost/batches/node_submit_us": {16}, "cost/batches/node_delivery_us": {20},
	}).sizing()
	assert.Contains(t, sizing, "Calculated")
	assert.Contains(t, sizing, "| 1,000,000,000 | 278,000 | 484 | 5 | 31 | 10 |")
}

func TestOnlyWhatIsBetweenMarkersChanges(t *testing.T) {
	r := reportOf(rounds{"drain/floor/drained_per_second": {300_400, 123_456, 310_000, 290_000}, "drain/floor/longest_command_ms": {0, 2.5, 0}})
	filled, err := r.fill("Before.\n<!-- bench:drain -->\nold\n<!-- /bench -->\nBetween.\n<!-- bench:idle --><!-- /bench -->\n")
	require.NoError(t, err)
	assert.Equal(t, `Before.
<!-- bench:drain -->

| system | drained a second | longest Redis command, ms |
|---|---|---|
| the floor | 295,000 (123,000 to 310,000) | under 1 (under 1 to 2.5) |

<!-- /bench -->
Between.
<!-- bench:idle -->

Not measured.

<!-- /bench -->
`, filled)
}

func TestABadMarkerIsRefused(t *testing.T) {
	for page, want := range map[string]string{
		"<!-- bench:drian --><!-- /bench -->":                          `no block is named "drian": use one of batches, calls,`,
		"<!-- bench:drain -->\nProse.":                                 `the block "drain" has no end`,
		"<!-- bench:drain -->Prose.<!-- bench:idle --><!-- /bench -->": `the block "drain" has no end`,
	} {
		_, err := drains(1).fill(page)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheChartIsToScale(t *testing.T) {
	var svg struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(drains(80_000).chart()), &svg))
	var widths []float64
	for _, bar := range svg.Bars {
		widths = append(widths, bar.Width)
	}
	assert.Equal(t, []float64{200, 10, 20, 17.5}, widths)
}

func TestTheDocsShowTheCommittedResultsOfFullRuns(t *testing.T) {
	const resultsPath, docs = "../results.json", "../../docs/"
	file, err := results.Load(resultsPath)
	require.NoError(t, err)
	for key, series := range file.Series {
		assert.InDelta(t, 1, file.Runs[series.Run].Scale, 0, "the scale of %s", key)
		assert.GreaterOrEqual(t, len(series.Rounds), results.MinRounds, key)
	}
	read := func(path string) string {
		text, _ := os.ReadFile(path) // With no results there is no chart.
		return string(text)
	}
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(docs)))
	require.NoError(t, run(resultsPath, copied))
	for _, name := range append(pages, chart) {
		assert.Equal(t, read(filepath.Join(copied, name)), read(docs+name), "run `go -C bench run ./report`")
	}
}

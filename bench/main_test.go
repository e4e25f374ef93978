//go:build integration

package bench_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/bench/internal/results"
	"github.com/delayd/delayd/internal/testing/servers"
)

var (
	rounds      = flag.Int("rounds", results.MinRounds, "how often to measure each subject")
	scale       = flag.Float64("scale", 1, "the share of each workload to run, such as 0.02 for a smoke run")
	only        = flag.String("systems", "", "the `names` of the systems or cases to measure, with commas between (default all)")
	resultsPath = flag.String("results", "", "the `file` to update (default results.json, or none with -scale or fewer rounds)")
)

// thisRun names the run in the results.
var thisRun = time.Now().UTC().Format(time.RFC3339)

// offered has the subjects of the parts that have run.
var offered []string

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal") // RocketMQ's client logs several lines a second.
	flag.Parse()
	if *rounds < 1 || !(*scale > 0 && *scale <= 1) {
		exit(errors.New("-rounds must be at least 1, and -scale above 0 and at most 1"))
	}
	if *resultsPath == "" && *scale == 1 && *rounds >= results.MinRounds {
		*resultsPath = "results.json"
	}
	status := servers.Main(m)
	for name := range strings.SplitSeq(*only, ",") {
		if name != "" && len(offered) > 0 && !slices.Contains(offered, name) {
			exit(fmt.Errorf("-systems has %q, but these parts have only %s", name, strings.Join(offered, ", ")))
		}
	}
	os.Exit(status)
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(2)
}

// A subject is what a part measures: a system, or delayd in some case.
type subject interface{ label() named }

// named is what the results say of a subject.
type named struct{ name, settings string }

func (n named) label() named { return n }

// chosen returns the subjects that -systems asks for, and ends the part if there are none.
func chosen[S subject](t *testing.T, subjects ...S) []S {
	var kept []S
	for _, s := range subjects {
		if !slices.Contains(offered, s.label().name) {
			offered = append(offered, s.label().name)
		}
		if *only == "" || slices.Contains(strings.Split(*only, ","), s.label().name) {
			kept = append(kept, s)
		}
	}
	if len(kept) == 0 {
		t.Skip("-systems names none of this part's subjects")
	}
	return kept
}

// interleave measures each subject once a round, so that a slow spell of the
// machine hits all alike. Then it prints the part's results, and saves them.
func interleave[S subject](t *testing.T, subjects []S, measure func(*trial, S)) {
	file := results.New()
	if *resultsPath != "" {
		var err error
		file, err = results.Load(*resultsPath)
		require.NoError(t, err)
	}
	file.Runs[thisRun] = describeRun(t)
	part, start := strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), time.Now()

	var keys []string
	for round := range *rounds {
		// Each round starts with another subject, so that none always follows the same one.
		first := round % len(subjects)
		for _, s := range slices.Concat(subjects[first:], subjects[:first]) {
			began := time.Now()
			figures := runTrial(t, s.label().name, func(tr *trial) { measure(tr, s) })
			fmt.Printf("%s, round %d, %s (%.0f s):", part, round+1, s.label().name, time.Since(began).Seconds())
			for _, f := range figures {
				fmt.Printf(" %s=%s", f.metric, results.Format(f.value))
				key := results.Key(part, s.label().name, f.metric)
				file.Add(thisRun, key, f.value)
				if !slices.Contains(keys, key) {
					keys = append(keys, key)
				}
			}
			fmt.Println()
			if about := s.label(); about.settings != "" {
				file.Settings[about.name] = about.settings
			}
		}
	}

	fmt.Printf("%s took %.0f s\n\n", part, time.Since(start).Seconds())
	if *rounds > 1 {
		for _, key := range keys {
			fmt.Printf("  %-55s %s\n", key, file.Series[key])
		}
		fmt.Println()
	}
	if *resultsPath != "" && !t.Failed() {
		require.NoError(t, file.Save(*resultsPath))
	}
}

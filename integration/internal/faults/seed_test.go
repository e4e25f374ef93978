package faults_test

import (
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
)

func first[T any](count int, endless iter.Seq[T]) (values []T) {
	for value := range endless {
		if values = append(values, value); len(values) == count {
			break
		}
	}
	return values
}

func TestASeedReplays(t *testing.T) {
	plan := func(seed uint64) [][]faults.Episode { return first(5, faults.Rounds(seed)) }
	workload := func(seed uint64) []faults.Request {
		return first(200, faults.Workload{Seed: seed, Topics: faults.NewTopics("t")}.Requests())
	}
	rounds, requests := plan(1), workload(1)
	assert.Equal(t, rounds, plan(1))
	assert.NotEqual(t, rounds, plan(2))
	assert.Equal(t, requests, workload(1))
	assert.NotEqual(t, requests, workload(2))
	sends := func(seed uint64) []faults.Send {
		return first(200, faults.Workload{Seed: seed, Topics: faults.NewTopics("t")}.Sends())
	}
	assert.Equal(t, sends(1), slices.Clone(sends(1)))
	assert.NotEqual(t, sends(1), sends(2))
}

func TestEveryRoundHasEveryFaultAndAnOverlap(t *testing.T) {
	for _, round := range first(500, faults.Rounds(1)) {
		var kinds []faults.Kind
		for _, episode := range round {
			injections := map[any]int{}
			for _, injection := range episode {
				kinds = append(kinds, injection.Kind)
				switch injection.Kind {
				case faults.KillNode, faults.FreezeNode, faults.StopNode:
					injections[injection.Victim]++
				case faults.RestartRedis, faults.FailOverRedis, faults.SwitchRedis:
					injections["Redis"]++
				case faults.HangWebhook, faults.KillWebhook:
					injections["webhook"]++
				default:
					injections[injection.Kind]++
				}
				require.True(t, injection.Kind != faults.FreezeNode || injection.Length > 6*time.Second, "a freeze outlasts a lease")
			}
			require.Len(t, injections, len(episode), "each injection has a server to itself: %v", episode)
		}
		slices.Sort(kinds)
		require.ElementsMatch(t, faults.Kinds(), slices.Compact(kinds))
		require.True(t, slices.ContainsFunc(round, func(e faults.Episode) bool {
			return len(e) > 1 && e[1].After >= e[0].After && e[1].After < e[0].After+e[0].Length
		}), "no injections overlap: %v", round)
	}
}

// The checker relies on this to tell messages apart.
func TestNoTwoMessagesOfARunHaveOneName(t *testing.T) {
	names, topicsOf := map[faults.Name]bool{}, map[string]int{}
	var planned []faults.Planned
	for round := range 2 {
		for _, request := range first(2000, faults.Workload{Seed: 1, Round: round, Topics: faults.NewTopics("t")}.Requests()) {
			planned = append(planned, request.Messages...)
		}
		for _, send := range first(500, faults.Workload{Seed: 1, Round: round, Topics: faults.NewTopics("t")}.Sends()) {
			planned = append(planned, send.Messages...)
		}
	}
	versions := len(planned)
	for _, m := range planned {
		names[m.Name()] = true
		topicsOf[m.ID]++
		for _, replacement := range m.Replacements {
			names[replacement.Content.Name()] = true
			versions++
		}
	}
	assert.Len(t, names, versions)
	for _, m := range planned {
		require.Equal(t, topicsOf[m.ID] > 1, m.Shared, m.ID)
	}
}

//go:build integration

package faults_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/testing/servers"
)

// maxSoak bounds the broker's files, which are in memory.
const maxSoak = time.Hour

var (
	seedFlag = flag.Uint64("seed", 0, "replay the faults and the workload of this seed; 0 takes a new one")
	soakFlag = flag.Duration("soak", 0, "start rounds of faults for this long, up to 1h, half on each shape of Redis; 0 plays one on each")
)

func TestPromisesHoldThroughFaults(t *testing.T) {
	require.LessOrEqual(t, *soakFlag, maxSoak, "for a longer soak, run several with other seeds")
	seed := chooseSeed(t)
	shapes := []shape{underSentinel, asCluster}
	mq := startSecured(t) // The shapes can share it, since a fault restarts any broker that it kills.
	for i, redis := range shapes {
		t.Run(redis.name, func(t *testing.T) {
			r := newRig(t, mq, redis, servers.Delayd(t))
			defer r.keepIfFailed(fmt.Sprintf("%d-%s", seed, redis.name))
			r.soak(seed*uint64(len(shapes))+uint64(i), *soakFlag/time.Duration(len(shapes)))
		})
	}
	if t.Failed() {
		t.Logf("to replay: make soak SEED=%d DURATION=%s", seed, *soakFlag)
	}
}

// soak starts rounds for so long, and at least one. Each is checked as it ends, while the store still has its receipts.
func (r *rig) soak(seed uint64, length time.Duration) {
	end, number := time.Now().Add(length), 0
	for episodes := range faults.Rounds(seed) {
		number++
		r.playRound(seed, number, episodes)
		tally := faults.Count(&r.history)
		r.t.Logf("round %d: %+v", number, tally)
		if violations := faults.Check(&r.history); len(violations) > 0 {
			r.t.Errorf("\n%s", faults.Explain(&r.history, violations))
		}
		assert.Empty(r.t, tally.Shortfalls(), "the round did too little to prove anything")
		if r.t.Failed() || time.Now().After(end) {
			return
		}
	}
}

func chooseSeed(t *testing.T) uint64 {
	seed := *seedFlag
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	// Not through t, which would keep it back if the run hung.
	fmt.Printf("%s: seed %d\n", t.Name(), seed)
	return seed
}

// playRound keeps a workload going through the episodes, and leaves their whole history in the rig.
func (r *rig) playRound(seed uint64, number int, episodes []faults.Episode) {
	r.history = faults.History{}
	workload := faults.Workload{Seed: seed, Round: number, Topics: r.topics}
	r.putSchedules(workload.Schedules())
	stop := make(chan struct{})
	var calling sync.WaitGroup
	calling.Go(func() { r.call(workload, stop) })
	func() {
		defer calling.Wait()
		defer close(stop)
		for _, episode := range episodes {
			if caughtUp := r.play(episode); !caughtUp || r.t.Failed() {
				return
			}
		}
	}()
	r.finish()
}

// keepIfFailed saves the last round's history, and the logs, where they outlast the sandbox.
func (r *rig) keepIfFailed(label string) {
	if !r.t.Failed() {
		return
	}
	cache, err := os.UserCacheDir()
	require.NoError(r.t, err)
	dir := filepath.Join(cache, "delayd", "faults", label+time.Now().Format("-20060102-150405"))
	require.NoError(r.t, os.MkdirAll(dir, 0o750))
	files := map[string]string{"history.json": string(encode(r.history))}
	for i, n := range r.nodes {
		files[fmt.Sprintf("node-%d.log", i)] = n.Log()
	}
	for _, s := range r.redis.servers {
		files[fmt.Sprintf("redis-%d.log", s.addr.Port)] = s.Log()
	}
	for i, s := range r.redis.sentinels {
		files[fmt.Sprintf("sentinel-%d.log", i)] = s.Log()
	}
	for name, text := range files {
		require.NoError(r.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	r.t.Logf("the history and the logs are in %s", dir)
}

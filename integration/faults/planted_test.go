//go:build integration

package faults_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/testing/servers"
)

// Some bugs show only if a fault meets a message at the right moment, so each has a few rounds.
const roundsPerBug = 4

func TestPlantedBugsAreCaught(t *testing.T) {
	seed := chooseSeed(t)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			binary := b.build(t)
			var mq rocketMQ
			if b.needs == faults.KillBroker || b.needs == faults.StopNode { // These harm the broker.
				mq.Cluster = servers.NewCluster(t, servers.V5)
				mq.AddBroker(t, "broker-a")
			} else {
				mq = sharedBroker(t)
			}
			requireBroken(t, newRig(t, mq, underSentinel, binary), b.breaks, seed, cmp.Or(b.needs, faults.CutAPI))
		})
	}
}

// This shows both that the run can fail, and that its failover can lose writes.
func TestAFailoverLosesMessagesWithoutDurability(t *testing.T) {
	r := newRig(t, sharedBroker(t), underSentinel, servers.Delayd(t), "--durability", "memory")
	requireBroken(t, r, faults.NeverLost, chooseSeed(t), faults.FailOverRedis)
}

// build compiles delayd with the bug, and leaves the source as it is.
func (b bug) build(t *testing.T) (binary string) {
	t.Helper()
	dir := t.TempDir()
	binary, planted, overlay := filepath.Join(dir, "delayd"), filepath.Join(dir, "planted"), filepath.Join(dir, "overlay.json")
	path, text := b.plant(t)
	require.NoError(t, os.WriteFile(planted, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(overlay, encode(map[string]map[string]string{"Replace": {path: planted}}), 0o600))
	output, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-w", "-o", binary, "../../cmd/delayd").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

// requireBroken plays short rounds with one kind of fault, until the checker finds the rule broken.
func requireBroken(t *testing.T, r *rig, rule faults.Rule, seed uint64, kind faults.Kind) {
	t.Helper()
	for round := range roundsPerBug {
		injection := faults.Injection{Kind: kind, Victim: round % faults.Nodes, After: time.Second, Length: 4 * time.Second}
		r.playRound(seed, round, []faults.Episode{{injection}})
		broken := slices.DeleteFunc(faults.Check(&r.history), func(v faults.Violation) bool { return v.Rule != rule })
		if len(broken) > 0 {
			t.Logf("round %d broke the rule %d times, as in:\n%s", round+1, len(broken), faults.Explain(&r.history, broken[:1]))
			return
		}
	}
	t.Errorf("%d rounds found no breach of the rule that %s", roundsPerBug, rule)
}

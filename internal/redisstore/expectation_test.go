package redisstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func masterInfo(server, history, formerHistory string) info {
	return info(fmt.Sprintf("# Server\r\nrun_id:%s\r\nmaster_replid:%s\r\nmaster_replid2:%s\r\n", server, history, formerHistory))
}

func TestAnExpectationRisesAtOnceAndNeverFallsByItself(t *testing.T) {
	e := expectation{}.on(masterInfo("a", "h1", "0")).with(2, 1000)
	assert.Equal(t, expectation{Server: "a", History: "h1", Want: 2, Most: 2}, e)

	short := e.with(1, 2000).with(0, 900_000)
	assert.Equal(t, 2, short.Want)
	assert.EqualValues(t, 2000, short.ShortMs)
	assert.Equal(t, e, short.with(2, 3000))

	lowered := short.loweredTo(1, 7000).with(1, 8000)
	assert.Equal(t, 1, lowered.missing())
	assert.Equal(t, e, lowered.with(2, 9000))
	assert.Zero(t, lowered.with(1, 7001+missingFor.Milliseconds()).missing(), "removed on purpose")
	assert.Equal(t, lowered, parseExpectation(string(lowered.encode())))
}

func TestLeaveToGoOnWithoutAReplicaHoldsForOneProcess(t *testing.T) {
	lowered := expectation{Server: "a", History: "h1", Want: 0, Most: 1, LoweredMs: 1, ChangedMs: 9}
	assert.Zero(t, lowered.on(masterInfo("a", "h2", "0")).Want, "a master that frees its backlog takes a new replication id")
	assert.Equal(t, expectation{Server: "b", History: "h2", Want: 1, Most: 1, ChangedMs: 9}, lowered.on(masterInfo("b", "h2", "0")))
	assert.True(t, lowered.on(masterInfo("b", "h2", "h1")).Promoted)

	former := expectation{Server: "former", Want: 1, Most: 1, ChangedMs: 5}
	assert.Equal(t, former, latest(former, lowered, "former"), "a connection that still leads to the former master")
	assert.Equal(t, lowered, latest(expectation{}, lowered, "restarted empty"))
}

func TestHowLongAMasterWaitsForAMissingReplica(t *testing.T) {
	two, promoted := expectation{Want: 2, Most: 2}, expectation{Want: 2, Most: 2, Promoted: true}
	witnessed := proof{isMaster: true, witnessed: true}
	for name, c := range map[string]struct {
		e    expectation
		live int
		p    proof
		hold time.Duration
	}{
		"witnesses see it down":        {two, 1, witnessed, witnessedHold},
		"witnesses see it up":          {two, 1, proof{isMaster: true, witnessed: true, replicasUp: 2}, longHold},
		"there are no witnesses":       {two, 1, proof{isMaster: true}, longHold},
		"it is the new master":         {promoted, 1, proof{isMaster: true}, promotedHold},
		"another is yet to follow too": {promoted, 0, witnessed, witnessedHold},
	} {
		assert.False(t, c.e.mayGoOn(c.live, c.hold-time.Millisecond, c.p), name)
		assert.True(t, c.e.mayGoOn(c.live, c.hold, c.p), name)
		c.p.isMaster = false
		assert.False(t, c.e.mayGoOn(c.live, time.Hour, c.p), name)
	}
}

func TestOnlyAReplicaThatKeepsUpCounts(t *testing.T) {
	var tracker replicaTracker
	start := time.Now()
	count := func(after time.Duration, offset int, replica string) [2]int {
		live, newcomers := tracker.count(info(fmt.Sprintf("\nrun_id:a\r\nconnected_slaves:1\r\nslave0:ip=::1,port=1,%s\r\nmaster_repl_offset:%d\r\n",
			replica, offset)), start.Add(after))
		return [2]int{live, newcomers}
	}
	assert.Equal(t, [2]int{0, 0}, count(0, 100, "state=send_bulk,offset=0,lag=0"))
	assert.Equal(t, [2]int{0, 1}, count(0, 100, "state=online,offset=0,lag=0"), "it may be loading")
	assert.Equal(t, [2]int{0, 0}, count(greetEvery/2, 100, "state=online,offset=0,lag=0"), "it has just been asked")
	assert.Equal(t, [2]int{1, 0}, count(maxReplicaLag, 200, "state=online,offset=100,lag=1"))
	assert.Equal(t, [2]int{0, 0}, count(2*maxReplicaLag, 300, "state=online,offset=150,lag=0"), "it falls behind")
	assert.Equal(t, [2]int{0, 0}, count(2*maxReplicaLag, 300, "state=online,offset=300,lag=3"), "it hangs")
}

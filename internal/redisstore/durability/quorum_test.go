package durability

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

func masterInfo(server, history, formerHistory string) connect.Info {
	return connect.Info(fmt.Sprintf("# Server\r\nrun_id:%s\r\nmaster_replid:%s\r\nmaster_replid2:%s\r\n", server, history, formerHistory))
}

func TestAQuorumRisesAtOnceAndNeverFallsByItself(t *testing.T) {
	e := quorum{}.forMaster(masterInfo("a", "h1", "0")).withLive(2, 1000)
	assert.Equal(t, quorum{RunID: "a", ReplicationID: "h1", Required: 2, Peak: 2}, e)

	short := e.withLive(1, 2000).withLive(0, 900_000)
	assert.Equal(t, 2, short.Required)
	assert.EqualValues(t, 2000, short.ShortSinceMs)
	assert.Equal(t, e, short.withLive(2, 3000))

	lowered := short.loweredTo(1, 7000).withLive(1, 8000)
	assert.Equal(t, 1, lowered.missing())
	assert.Equal(t, e, lowered.withLive(2, 9000))
	assert.Zero(t, lowered.withLive(1, 7001+missingFor.Milliseconds()).missing(), "removed on purpose")
	assert.Equal(t, lowered, parseJSON[quorum](string(lowered.encode())))
}

func TestALoweredQuorumHoldsForOneProcess(t *testing.T) {
	lowered := quorum{RunID: "a", ReplicationID: "h1", Required: 0, Peak: 1, LoweredMs: 1, ChangedMs: 9}
	assert.Zero(t, lowered.forMaster(masterInfo("a", "h2", "0")).Required, "a master that frees its backlog takes a new replication id")
	assert.Equal(t, quorum{RunID: "b", ReplicationID: "h2", Required: 1, Peak: 1, ChangedMs: 9}, lowered.forMaster(masterInfo("b", "h2", "0")))
	assert.True(t, lowered.forMaster(masterInfo("b", "h2", "h1")).Promoted)

	former := quorum{RunID: "former", Required: 1, Peak: 1, ChangedMs: 5}
	assert.Equal(t, former, latest(former, lowered, "former"), "a connection that still leads to the former master")
	assert.Equal(t, lowered, latest(quorum{}, lowered, "restarted empty"))
}

func TestHowLongAMasterWaitsForAMissingReplica(t *testing.T) {
	two, promoted := quorum{Required: 2, Peak: 2}, quorum{Required: 2, Peak: 2, Promoted: true}
	witnessed := masterCheck{isMaster: true, witnessed: true}
	for name, c := range map[string]struct {
		e    quorum
		live int
		p    masterCheck
		hold time.Duration
	}{
		"witnesses see it down":        {two, 1, witnessed, witnessedHold},
		"witnesses see it up":          {two, 1, masterCheck{isMaster: true, witnessed: true, replicasUp: 2}, longHold},
		"there are no witnesses":       {two, 1, masterCheck{isMaster: true}, longHold},
		"it is the new master":         {promoted, 1, masterCheck{isMaster: true}, promotedHold},
		"another is yet to follow too": {promoted, 0, witnessed, witnessedHold},
	} {
		assert.False(t, c.e.mayLower(c.live, c.hold-time.Millisecond, c.p), name)
		assert.True(t, c.e.mayLower(c.live, c.hold, c.p), name)
		c.p.isMaster = false
		assert.False(t, c.e.mayLower(c.live, time.Hour, c.p), name)
	}
}

func TestOnlyAReplicaThatKeepsUpCounts(t *testing.T) {
	var tracker replicaTracker
	start := time.Now()
	count := func(after time.Duration, offset int, replica string) [2]int {
		live, joining := tracker.count(connect.Info(fmt.Sprintf("\nrun_id:a\r\nconnected_slaves:1\r\nslave0:ip=::1,port=1,%s\r\nmaster_repl_offset:%d\r\n",
			replica, offset)), start.Add(after))
		return [2]int{live, joining}
	}
	assert.Equal(t, [2]int{0, 0}, count(0, 100, "state=send_bulk,offset=0,lag=0"))
	assert.Equal(t, [2]int{0, 1}, count(0, 100, "state=online,offset=0,lag=0"), "it may be loading")
	assert.Equal(t, [2]int{0, 0}, count(askJoiningEvery/2, 100, "state=online,offset=0,lag=0"), "it has just been asked")
	assert.Equal(t, [2]int{1, 0}, count(maxReplicaLag, 200, "state=online,offset=100,lag=1"))
	assert.Equal(t, [2]int{0, 0}, count(2*maxReplicaLag, 300, "state=online,offset=150,lag=0"), "it falls behind")
	assert.Equal(t, [2]int{0, 0}, count(2*maxReplicaLag, 300, "state=online,offset=300,lag=3"), "it hangs")
}

func TestAQuorumKeepsItsStoredNames(t *testing.T) {
	const stored = `{"server":"a","history":"h","want":1,"most":2,"promoted":true,"short_ms":3,"lowered_ms":4,"changed_ms":5}`
	q := quorum{RunID: "a", ReplicationID: "h", Required: 1, Peak: 2, Promoted: true, ShortSinceMs: 3, LoweredMs: 4, ChangedMs: 5}
	assert.JSONEq(t, stored, string(q.encode()))
}

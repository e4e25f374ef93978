package redischeck

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/internal/testing/redistest"
)

func TestWhatIsAmissIsFatalOrAWarning(t *testing.T) {
	const sound = "# Server\r\nredis_version:7.2.4\r\nmaxmemory_policy:noeviction\r\naof_enabled:1\r\nconnected_slaves:1\r\n"
	fsync := Needs{Durability: durability.Level{Fsync: true}}
	assert.Empty(t, judge("Redis", infoOf(sound), Needs{Durability: durability.Level{Replicas: 1, Fsync: true}}, false))
	assert.Empty(t, judge("Redis", infoOf(sound+"redis_version:6.2.0"), Needs{}, false))
	assert.Empty(t, judge("Redis", infoOf(sound+"redis_version:10.0.0"), fsync, false))

	for _, c := range []struct {
		line  string
		needs Needs
		fatal bool
		fix   string
	}{
		{"maxmemory_policy:allkeys-lru", Needs{}, true, "--allow-eviction"},
		{"maxmemory_policy:allkeys-random", Needs{}, true, "noeviction"},
		{"maxmemory_policy:allkeys-lfu", Needs{AllowEviction: true}, false, "noeviction"},
		{"maxmemory_policy:volatile-lru", Needs{}, false, "noeviction"},
		{"redis_mode:cluster", Needs{}, true, "redis+cluster://"},
		{"server_mode:sentinel", Needs{}, true, "redis+sentinel://"},
		{"aof_enabled:0", Needs{}, false, "appendonly yes"},
		{"aof_enabled:0", fsync, true, "appendonly yes"},
		{"redis_version:6.0.16", Needs{}, true, "6.2 or later"},
		{"redis_version:7.0.15", fsync, true, "7.2 or later"},
		{"connected_slaves:1", Needs{Durability: durability.Level{Replicas: 2}}, false, "asks for 2"},
	} {
		findings := judge("Redis", infoOf(sound+c.line), c.needs, false)
		require.Len(t, findings, 1, c.line)
		assert.Equal(t, c.fatal, findings[0].Fatal, c.line)
		assert.Contains(t, findings[0].Text, c.fix)
	}
}

func TestAServerThatSaysLittleIsNotRefused(t *testing.T) {
	findings, err := Inspect(t.Context(), redistest.Memory(t), Needs{})
	require.NoError(t, err)
	assert.Empty(t, findings)
}

func TestTheStateOfAMasterIsJudgedBesideItsSettings(t *testing.T) {
	const sound = "redis_version:7.2.4\nrole:master\nevicted_keys:0\naof_last_write_status:ok\nrdb_last_bgsave_status:ok\n" +
		"connected_clients:10\nmaxclients:100\nused_memory:790\nmaxmemory:1000\ntotal_system_memory:2000\n"
	judged := func(lines string) []Finding {
		m := Master{Name: "Redis", info: infoOf(sound + lines), settings: map[string]string{}}
		return m.Judge(Needs{})
	}
	const kvrocks = "kvrocks_version:2.14.0\nmaxmemory:0\ndisk_capacity:100\nused_disk_size:"
	assert.Empty(t, judged(""))
	assert.Empty(t, judged("used_memory:1500\nmem_not_counted_for_evict:800"), "replicas' buffers don't count")
	assert.Empty(t, judged(kvrocks+"79"))

	for lines, want := range map[string]Finding{
		"maxmemory_policy:allkeys-lru": {Subject: Eviction, Fatal: true, Text: "noeviction"},
		"role:slave":                   {Subject: Kind, BlocksWrites: true, Text: "is a replica"},
		"evicted_keys:3":               {Subject: Eviction, Text: "evicted 3 keys"},
		"aof_last_write_status:err":    {Subject: Persistence, BlocksWrites: true, Text: "append-only file"},
		"rdb_last_bgsave_status:err":   {Subject: Persistence, BlocksWrites: true, Text: "BGSAVE"},
		"connected_clients:80":         {Subject: Headroom, Text: "raise maxclients"},
		"maxmemory:0":                  {Subject: Headroom, Text: "set maxmemory"},
		"used_memory:800":              {Subject: Headroom, Text: "(80%)"},
		"used_memory:990":              {Subject: Headroom, BlocksWrites: true, Text: "is full"},
		"maxmemory:2000":               {Subject: Headroom, Text: "lower maxmemory"},
		kvrocks + "90":                 {Subject: Headroom, Text: "of disk (90%)"},
	} {
		findings := judged(lines)
		require.Len(t, findings, 1, lines)
		assert.Contains(t, findings[0].Text, want.Text)
		want.Text = findings[0].Text
		assert.Equal(t, want, findings[0])
	}
}

func TestASurveyReadsTheClock(t *testing.T) {
	server := redistest.Server(t)
	server.SetTime(time.Now().Add(time.Hour))
	masters, err := Survey(t.Context(), redistest.Client(t, server))
	require.NoError(t, err)
	require.Len(t, masters, 1)
	assert.Equal(t, time.Hour, masters[0].Clock.Ahead.Round(10*time.Minute))
	assert.False(t, masters[0].Reports(Eviction))
}

// infoOf makes an INFO in which a later line overrides an earlier one.
func infoOf(lines string) connect.Info {
	reversed := strings.Split(lines, "\n")
	slices.Reverse(reversed)
	return connect.Info("\n" + strings.Join(reversed, "\n"))
}

//go:build integration

package redismodes_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/store"
)

func setPolicy(t *testing.T, server *servers.RedisServer, policy string) {
	t.Helper()
	require.NoError(t, server.Admin.ConfigSet(t.Context(), "maxmemory", "1gb").Err())
	require.NoError(t, server.Admin.ConfigSet(t.Context(), "maxmemory-policy", policy).Err())
}

func TestAPolicyThatCouldEvictMessagesStopsServeUnlessAllowed(t *testing.T) {
	t.Parallel()
	for _, f := range forms {
		parallel(t, f.name, func(t *testing.T) {
			d := f.start(t, persistent, 0)
			for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-random"} {
				setPolicy(t, d.masters[len(d.masters)-1], policy) // One master is enough.

				err := newNode(t, d.url).TryStart(t)

				require.ErrorContains(t, err, policy)
				require.ErrorContains(t, err, "noeviction")
				require.ErrorContains(t, err, "--allow-eviction")
			}
			startNode(t, d.url, "--allow-eviction").works()
		})
	}
}

func TestALoneRedisWithoutAnAppendOnlyFileStopsServe(t *testing.T) {
	t.Parallel()
	for _, release := range []servers.RedisRelease{servers.Redis6, servers.SystemRedis, servers.Redis8, servers.Valkey} {
		parallel(t, release.String(), func(t *testing.T) {
			server := servers.RedisSetup{Release: release, Args: []string{"--appendonly", "no", "--save", "60 1"}}.Start(t)
			refusal := newNode(t, server.URL).TryStart(t)
			require.ErrorContains(t, refusal, "--durability memory")
			_, err := store.Open(t.Context(), connect(t, server.URL), store.Options{})
			require.ErrorContains(t, err, "Durability{Memory: true}")
			assert.Regexp(t, `problem +persistence .*\n.*CONFIG SET appendonly yes`, doctor(t, server.URL))
			assert.Zero(t, server.Admin.DBSize(t.Context()).Val(), "a refusal creates no namespace")

			careless := startNode(t, server.URL, "--durability", "memory")
			careless.works()
			assert.Len(t, careless.warnings("appendonly"), 1)
			file := filepath.Join(t.TempDir(), "backup.jsonl")
			output, err := runDelayd(t, "export", file, "--redis", server.URL)
			require.NoError(t, err, output)
			output, _ = runDelayd(t, "import", file, "--redis", server.URL, "--namespace", "copy")
			require.Contains(t, output, "--durability memory")

			commands := regexp.MustCompile("`redis-cli CONFIG SET (\\w+) (\\w+)`").FindAllStringSubmatch(refusal.Error(), -1)
			require.NotEmpty(t, commands)
			for _, command := range commands {
				require.NoError(t, server.Admin.ConfigSet(t.Context(), command[1], command[2]).Err())
			}
			sound := startNode(t, server.URL, "--namespace", "fixed")
			sound.works()
			assert.Empty(t, sound.warnings(""))
		})
	}
}

func TestOneForgetfulMasterOfAClusterStopsServe(t *testing.T) {
	t.Parallel()
	d := cluster.start(t, persistent, 0)
	require.NoError(t, d.masters[2].Admin.ConfigSet(t.Context(), "appendonly", "no").Err())
	assert.ErrorContains(t, newNode(t, d.url).TryStart(t), d.masters[2].Addr+" has no append-only file")
}

func TestAutoRefusesARedisThatForbidsWhatItNeeds(t *testing.T) {
	t.Parallel()
	d := standalone.start(t, servers.RedisSetup{Password: adminPassword}, 1)
	for _, command := range []string{"info", "wait"} {
		url := d.withUser(t, "*", "-"+command)
		assert.ErrorContains(t, newNode(t, url).TryStart(t), "allow +"+command)
		startNode(t, url, "--durability", "memory", "--namespace", command).works()
	}
}

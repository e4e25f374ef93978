//go:build integration

package redismodes_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
)

func doctor(t *testing.T, url string) string {
	t.Helper()
	output, _ := runDelayd(t, "doctor", "--redis", url) // A problem is an error.
	return output
}

func runDelayd(t *testing.T, args ...string) (string, error) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), servers.Delayd(t), args...).CombinedOutput()
	return string(output), err
}

func TestDoctorReadsEveryMasterUnderTheACLRule(t *testing.T) {
	t.Parallel()
	d := cluster.start(t, servers.RedisSetup{Password: adminPassword}, 0)
	url := d.withUser(t, redisstore.DefaultNamespace)
	require.NoError(t, openStore(t, url, redisstore.DefaultNamespace, memory).Submit(t.Context(), spread(0)...)[0].Err)
	require.NoError(t, d.masters[1].Admin.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())

	report := doctor(t, url)

	assert.Regexp(t, `problem +eviction +the Redis at `+d.masters[1].Addr, report)
	assert.Regexp(t, `ok +clocks .*3 masters`, report)
	assert.Regexp(t, `problem +overdue +orders .*no node is running`, report)
	d.requireNothingDenied(t)
}

package redischeck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKvrocksIsJudgedByItsOwnVersion(t *testing.T) {
	for _, version := range []string{"2.14.0", "3.0.0", "unstable"} {
		assert.Empty(t, judgeKvrocks(infoOf("redis_version:4.0.0\nkvrocks_version:"+version), map[string]string{}), version)
	}
	findings := judgeKvrocks(infoOf("kvrocks_version:2.9.0"), map[string]string{})
	require.Len(t, findings, 1)
	assert.True(t, findings[0].Fatal)
	assert.Contains(t, findings[0].Text, "2.14 or later")
}

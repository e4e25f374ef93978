package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATopicIsHeldBackAndLetGo(t *testing.T) {
	node := startDev(t)
	assert.Equal(t, "orders is paused\n", node.ok(t, "topic", "pause", "orders"))
	node.ok(t, "send", "orders", "held", "--delay", "0s", "--id", "held")
	node.ok(t, "send", "other", "free", "--delay", "100ms", "--id", "free")
	node.stdout.await(t, "delivered free")
	assert.Equal(t, "orders is paused, and limited to 0.5 a second\n", node.ok(t, "topic", "limit", "orders", "0.5/s"))
	assert.Regexp(t, `orders +1 +1 +0 +0\n(.*\n)+orders is paused, and limited`, node.ok(t, "stats"))

	assert.JSONEq(t, `{"topic":"orders","paused":false,"per_second":0.5}`, node.ok(t, "topic", "resume", "orders", "--json"))
	node.stdout.await(t, "delivered held")
	assert.Equal(t, "orders is not held back\n", node.ok(t, "topic", "limit", "orders", "--per-second", "0"))
}

func TestALimitThatIsNoRateIsWrongUsage(t *testing.T) {
	for want, args := range map[string][]string{
		"not a number":   {"orders", "200/m"},
		"give one such":  {"orders"},
		"out of range":   {"orders", "2000000"},
		"is given twice": {"orders", "1", "--per-second", "2"},
	} {
		assert.Contains(t, nobody(t).fails(t, 2, append([]string{"topic", "limit"}, args...)...), want)
	}
}

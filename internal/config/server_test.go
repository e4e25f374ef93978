package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	got, _, err := load(t,
		"room: file\nnamespace: file\nshards: 4\nrocketmq: [file:1, file:2]\n",
		[]string{"DELAYD_ROOM=env", "DELAYD_NAMESPACE=env\r\n", "DELAYD_SHARDS=", "DELAYD_ROCKETMQ=env:1"},
		"--room", "flag", "--rocketmq", "flag:1", "--rocketmq", "flag:2")
	require.NoError(t, err)
	assert.Equal(t, "flag", got.Room)
	assert.Equal(t, "env", got.Namespace)
	assert.Equal(t, 4, got.Shards, "an empty variable is not set")
	assert.Equal(t, []string{"flag:1", "flag:2"}, got.RocketMQ.NameServers, "a list is replaced, not added to")
}

func TestABadVariableIsNamed(t *testing.T) {
	_, _, err := load(t, "", []string{"DELAYD_RETRY_MAX=30"})
	assert.ErrorContains(t, err, "DELAYD_RETRY_MAX: ")
}

func TestOnlyMisspeltVariablesAreUnknown(t *testing.T) {
	env := setting.ParseEnv([]string{
		"HOME=/", "DELAYD_REDIS=x", "DELAYD_REDIS_URL=x",
		"DELAYD_PORT=tcp://10.0.0.1:7480", "DELAYD_SERVICE_HOST=10.0.0.1", "DELAYD_SERVICE_PORT_HTTP=7480",
		"DELAYD_REDIS_PORT=tcp://10.0.0.2:6379", "DELAYD_REDIS_PORT_6379_TCP_ADDR=10.0.0.2",
	})
	assert.Equal(t, []string{"DELAYD_REDIS_URL"}, env.Unknown([]string{"DELAYD_REDIS"}))
}

func TestEveryTopicMustHaveExactlyOneDestination(t *testing.T) {
	const redis, broker, hook, topics = "--redis=redis://h ", "--rocketmq=h:1 ", "--webhook=http://h ", "--webhook-topics=a* "
	for args, want := range map[string]string{
		redis + broker:                    "",
		redis + hook:                      "",
		redis + broker + hook + topics:    "",
		broker:                            "no Redis",
		redis:                             "no destination",
		redis + broker + hook:             "name the webhook's topics",
		redis + hook + topics:             "other topics with no destination",
		redis + broker + topics:           "no webhook",
		redis + broker + "--retry-min=1m": "--retry-min (1m) is above --retry-max (30s)",
	} {
		settings, _, err := load(t, "", nil, strings.Fields(args)...)
		require.NoError(t, err)
		if want == "" {
			assert.NoError(t, settings.ValidateServe(), args)
		} else {
			assert.ErrorContains(t, settings.ValidateServe(), want, args)
		}
	}
}

func TestPrintShowsSourcesAndNoSecret(t *testing.T) {
	settings, flags, err := load(t, "\nwebhook: https://h/hunter2\nwebhook-secret: hunter2A\n",
		[]string{"DELAYD_REDIS=redis://:hunter2@h:1"}, "--shards=4")
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, settings.Print(&out, flags))
	assert.NotContains(t, out.String(), "hunter2")
	assert.Regexp(t, `(?m)^redis: redis://h:1 .*# DELAYD_REDIS$`, out.String())
	assert.Regexp(t, `(?m)^webhook: https://h .*delayd.yaml, line 2$`, out.String())
	assert.Contains(t, out.String(), "shards: 4 # --shards\n")
	assert.Contains(t, out.String(), "receipts: 10m # default\n")
}

func TestRedactHidesAPasswordWhereverItParses(t *testing.T) {
	for _, secret := range []string{
		"redis://:hunter2@h", "redis://h?password=hunter2", "redis://hunter2/x@h", "redis://u:hunter2#@h", "hunter2",
	} {
		assert.NotContains(t, setting.Redact(secret), "hunter2")
	}
	assert.Equal(t, "redis://h:6379", setting.Redact("redis://h:6379"))
}

func TestAFormattedDurationReadsBack(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0s": 0, "500ms": 500 * time.Millisecond, "1m30s": 90 * time.Second, "10m": 10 * time.Minute,
		"7d": 7 * 24 * time.Hour, "1d1h1.5s": 25*time.Hour + 1500*time.Millisecond,
	} {
		assert.Equal(t, want, spelling.Duration(d))
		back, err := message.ParseDuration(want)
		require.NoError(t, err)
		assert.Equal(t, d, back)
	}
}

package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	oneCluster  = "redis: redis://h\nrocketmq: 127.0.0.1:1\n"
	twoClusters = "redis: redis://h\nclusters: {hz: {name-servers: 127.0.0.1:1}, sh: {name-servers: 127.0.0.1:2}}\n"
	withLogin   = oneCluster + "rocketmq-access-key: a\nrocketmq-secret-key: s\n"
	onLoopback  = "--gateway-listen=127.0.0.1:9877 "
)

func TestTheGatewayNeedsOnlyItsAddress(t *testing.T) {
	settings, err := start(t, oneCluster, []string{"DELAYD_GATEWAY_LISTEN=127.0.0.1:9877"})
	require.NoError(t, err)
	assert.Equal(t, "rocketmq", settings.Routing().Gateway.Cluster)
	assert.False(t, settings.GatewayNeedsACL())
}

func TestBeyondLoopbackTheGatewayNeedsACLUnlessThatIsWaived(t *testing.T) {
	settings, err := start(t, withLogin, nil, "--gateway-listen=:9877")
	require.NoError(t, err)
	assert.True(t, settings.GatewayNeedsACL())

	settings, err = start(t, oneCluster, nil, "--gateway-listen=:9877", "--allow-unauthenticated")
	require.NoError(t, err)
	assert.False(t, settings.GatewayNeedsACL())
}

func TestTheGatewayCanShareAPortNumberWithANameServerElsewhere(t *testing.T) {
	_, err := start(t, oneCluster, nil, "--gateway-listen=127.0.0.2:1")
	assert.NoError(t, err)
}

func TestGatewayUsersAreSecretsThatAreNeverPrinted(t *testing.T) {
	settings, flags, err := load(t, withLogin+`gateway-users:
  - {access-key: hunter1, secret-key: 0123e4}
  - {access-key: "env:KEY", secret-key: "env:SECRET"}
`, []string{"KEY=hunter2", "SECRET=hunter3"}, strings.Fields(onLoopback)...)
	require.NoError(t, err)
	require.NoError(t, settings.ValidateServe())
	assert.Equal(t, map[string]string{"hunter1": "0123e4", "hunter2": "hunter3"}, settings.Gateway.Users())

	var out strings.Builder
	require.NoError(t, settings.Print(&out, flags))
	assert.Contains(t, out.String(), "secret-key: env:SECRET")
	assert.NotRegexp(t, "hunter|0123e4", out.String())
}

func TestAFaultInTheGatewaysSettingsNamesItsFix(t *testing.T) {
	const users = oneCluster + "gateway-users:\n"
	for _, c := range []struct{ file, args, want string }{
		{oneCluster, "--gateway-advertise=h", "add --gateway-listen"},
		{users + "- {access-key: a, secret-key: hunter2}\n", "", "add --gateway-listen"},
		{oneCluster + "gateway-listen: 9877\n", "", "write it as 127.0.0.1:9877"},
		{oneCluster + "gateway-advertise: h:9877\n", onLoopback, "with no port"},
		{oneCluster + "gateway-advertise: 0.0.0.0\n", onLoopback, "no client can dial"},
		{"redis: redis://h\nwebhook: http://h\n", onLoopback, "add --rocketmq"},
		{twoClusters, onLoopback, "--gateway-cluster: hz, sh"},
		{twoClusters, onLoopback + "--gateway-cluster=bj", `no cluster is named "bj"`},
		{"redis: redis://h\nclusters: {hz: {name-servers: h:1}}\n", onLoopback, `routes: [{topics: "*", to: hz}]`},
		{oneCluster, "--gateway-listen=:9877", "turn on RocketMQ's ACL"},
		{oneCluster, "--gateway-listen=:9877 --admin-token=0123456789abcdef", "turn on RocketMQ's ACL"},
		{oneCluster, "--gateway-listen=127.0.0.1:1", "RocketMQ's own name servers"},
		{oneCluster, "--gateway-listen=localhost:1", "RocketMQ's own name servers"},
		{withLogin, "--gateway-listen=:1", "RocketMQ's own name servers"},
		{withLogin, "--gateway-listen=0.0.0.0:1", "RocketMQ's own name servers"},
		{withLogin, "--gateway-listen=:2 --rocketmq=front:2 --gateway-advertise=front", "RocketMQ's own name servers"},
		{twoClusters, "--gateway-listen=127.0.0.1:2 --gateway-cluster=hz", "name servers of sh"},
		{users + "  shop: hunter2\n", onLoopback, "start each user with `- access-key: ...`"},
		{users + "- access-key: a\n", onLoopback, "line 4: user 1: the key secret-key is missing"},
		{users + "- {accessKey: a, secretKey: hunter2}\n", onLoopback, "did you mean access-key?"},
		{users + "- {access-key: hunter2, secret-key: a}\n- {access-key: hunter2, secret-key: b}\n", onLoopback, "line 5: the user on line 4"},
	} {
		_, err := start(t, c.file, nil, strings.Fields(c.args)...)
		if assert.ErrorContains(t, err, c.want, c.args) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

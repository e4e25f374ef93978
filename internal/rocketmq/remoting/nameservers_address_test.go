package remoting_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

func TestNameServersAreReadAsPeoplePasteThem(t *testing.T) {
	for _, list := range []string{
		"a:9876,[::1]:9877", "a:9876;[::1]:9877;", " a:9876 ; [::1]:9877\r\n", "a:9876\u00a0[::1]:9877", `"a:9876;[::1]:9877"`,
		"http://a:9876/;HTTP://[::1]:9877", "tcp://a:9876, [::1]:9877/", "a：9876；[::1]:9877",
	} {
		addrs, err := remoting.ParseAddresses(list)
		require.NoError(t, err, list)
		assert.Equal(t, []string{"a:9876", "[::1]:9877"}, addrs, list)
	}
}

func TestAnAddressThatWouldMisleadIsRefusedWithItsFix(t *testing.T) {
	for list, fix := range map[string]string{
		"a": "write host:port", "http://a/": "write host:port", "a: 9876": "write host:port", "a:9876/topics": "write host:port",
		"redis://a:6379": "write host:port", "NAMESRV_ADDR=a:9876": "write host:port",
		"https://a:9876":                 "would not turn TLS on",
		"http://a:8080/rocketmq/nsaddr":  "is an address server",
		"http://user:hunter2 x,y@a:9876": "holds an @",
	} {
		_, err := remoting.ParseAddresses(list)
		require.ErrorContains(t, err, fix, list)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAProxyIsToldFromABrokerByItsRoutes(t *testing.T) {
	masters := func(code int, body string) (map[string]string, error) {
		client := remoting.Dialer{}.NewClient(nameServer(t, code, body))
		defer client.Close()
		return client.ProxiedMasters(t.Context())
	}
	named, err := masters(protocol.CodeSuccess, realRoute)
	require.NoError(t, err)
	assert.Equal(t, "[fd00::1]:10911", named["a"])
	hidden, err := masters(protocol.CodeNoPermission, "")
	require.NoError(t, err)
	assert.Len(t, hidden, 1)
	_, err = masters(protocol.CodeUnsupported, "")
	assert.Error(t, err)
}

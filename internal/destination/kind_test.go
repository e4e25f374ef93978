package destination

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyATopicsFirstRouteSaysWhereItLeads(t *testing.T) {
	leads := LeadsTo([]Route{NewRoute([]string{"order-hooks"}, "webhook"), NewRoute([]string{"order*"}, "hz", "sh")}, "sh")
	assert.True(t, leads("orders"))
	assert.False(t, leads("order-hooks"))
	assert.False(t, leads("unrouted"))
}

func TestNameServersAreStoredAsHostAndPort(t *testing.T) {
	var settings RocketMQ
	key := settings.Keys()[0]
	require.NoError(t, key.FlagValue.Set("http://a:9876/; b:9876"))
	require.NoError(t, key.FlagValue.Set("c:9876"))
	assert.Equal(t, []string{"a:9876", "b:9876", "c:9876"}, settings.NameServers)

	require.NoError(t, key.Value.Set("http://d:9876,e:9876;f:9876"))
	assert.Equal(t, []string{"d:9876", "e:9876", "f:9876"}, settings.NameServers)
	assert.ErrorContains(t, key.Value.Set("http://a:9876,a:9876"), "listed twice")
}

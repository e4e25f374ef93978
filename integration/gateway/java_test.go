//go:build integration

package gateway_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

func TestJavaClientsNeedOnlyTheGatewaysAddress(t *testing.T) {
	t.Parallel()
	for version, class := range map[servers.Version]string{servers.V4: "Java4", servers.V5: "Java53", servers.V55: "Java5"} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			d := deploy(t, version, "java")
			// A consumer finds a retry topic that is made after its start only at its next rebalance, up to 20 s later.
			d.cluster.CreateTopic(t, "%RETRY%java-retrying", 1)
			// Only the migration recalls a broker's own timer. The gateway's recalls don't need this setting.
			if version == servers.V5 {
				d.cluster.Brokers[0].Set(t, "recallMessageEnable=true")
			}
			d.runChecks(t, version.Jars(), class)
		})
	}
}

func TestAGRPCClientIsServedByAStockProxyInFrontOfTheGateway(t *testing.T) {
	t.Parallel()
	d := deploy(t, servers.V5, "grpc")
	// By default a proxy takes timers only on a topic of the type DELAY, and only up to a day ahead.
	proxy := servers.StartProxy(t, d.node.Gateway, map[string]any{"maxDelayTimeMills": 0, "enableTopicMessageTypeCheck": false})
	d.runChecks(t, servers.GRPCClient(), "Grpc", proxy.GRPCAddr)
}

// runChecks runs a program of testdata, and makes a subtest of each check that it reports. See Checks.java.
func (d *deployment) runChecks(t *testing.T, jars servers.Jars, class string, args ...string) {
	t.Helper()
	cmd := jars.Compile(t, "testdata/"+class+".java").Command(t, class, args...)
	cmd.Env = append(os.Environ(), "GATEWAY="+d.node.Gateway, "NAME_SERVER="+d.cluster.NameServer, "API="+d.node.URL, "TOPIC="+d.topic)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)

	checks := regexp.MustCompile(`(?m)^CHECK (.+?)\|(.*)$`).FindAllStringSubmatch(string(output), -1)
	require.NotEmpty(t, checks, "%s", output)
	for _, check := range checks {
		name, failure := check[1], check[2]
		t.Run(name, func(t *testing.T) {
			if failure != "" {
				t.Error(strings.ReplaceAll(failure, `\n`, "\n"))
			}
		})
	}
}

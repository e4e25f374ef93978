//go:build integration

// The pages use the default ports, which are free because the sandbox has a network of its own.
package manual_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/manual"
	"github.com/delayd/delayd/internal/testing/servers"
)

func TestMain(m *testing.M) {
	os.Exit(servers.Main(m))
}

var terminal = manual.Terminal{Dir: root}

func TestTheReadmesFirstMessageArrives(t *testing.T) {
	scripts := manual.Read(t, root+"/README.md").Section(t, "# delayd").Scripts()
	require.GreaterOrEqual(t, len(scripts), 2)
	dev := terminal.Start(t, scripts[0])
	dev.Await(t, "delayd dev is running")
	assert.Contains(t, terminal.Run(t, scripts[1]), "scheduled")
	dev.Await(t, " late: hello")
}

func TestTheShopRunsAsItsReadmeSays(t *testing.T) {
	scripts := manual.Read(t, root+"/examples/unpaid-orders/README.md").Scripts()
	require.Len(t, scripts, 3)
	terminal.Start(t, scripts[0]).Await(t, "delayd dev is running")
	terminal.Start(t, scripts[1]).Await(t, "the shop is open")

	var promised []string
	for _, comment := range regexp.MustCompile(`# (\w+)`).FindAllStringSubmatch(scripts[2], -1) {
		promised = append(promised, comment[1])
	}
	require.Contains(t, promised, "closed")
	assert.Equal(t, promised, strings.Fields(terminal.Run(t, scripts[2])))
}

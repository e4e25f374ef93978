//go:build integration

// The pages use the default ports, which are free because the sandbox has a network of its own.
package manual_test

import (
	"os"
	"path"
	"testing"
	"time"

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

func TestEveryGuideWorksAsWritten(t *testing.T) {
	for name, page := range guides(t) {
		t.Run(path.Base(name), func(t *testing.T) {
			require.NoError(t, manual.NewReader(t, root).Follow(page), name)
		})
	}
}

func TestAWrongGuideIsCaught(t *testing.T) {
	block := func(opening, text string) string { return "```" + opening + "\n" + text + "\n```\n" }
	dev := block("sh serves=7480", "delayd dev")
	send := block("sh", "delayd send orders hello --delay 1ms")
	for name, wrong := range map[string]struct{ page, complaint string }{
		"a command fails":          {block("sh", "delayd sned\ntrue"), "exit status 2"},
		"a failure is missing":     {block("sh fails", "delayd version"), "it should fail"},
		"the output differs":       {dev + send + block("text", "...\nstate  cancelled\n..."), "but the output is"},
		"a retry never matches":    {block("sh retry", "echo a") + block("text", "b"), "but the output is"},
		"a delivery differs":       {dev + send + block("text from=7480", "...\n... late: goodbye"), "but the output is"},
		"a background job differs": {block("sh background", "echo a") + block("text", "b"), "but the output is"},
		"a server doesn't start":   {block("sh serves=7480", "delayd serve"), "it ended before"},
		"a server was stopped":     {dev + block("sh stops=7480", "delayd health"), "exit status 1"},
		"output has no command":    {block("text", "hello"), "follows no sh block"},
		"a config has a bad key":   {block("yaml", "reddis: redis://127.0.0.1"), "exit status 2"},
	} {
		t.Run(name, func(t *testing.T) {
			reader := manual.NewReader(t, root)
			reader.Patience = 100 * time.Millisecond
			assert.ErrorContains(t, reader.Follow(manual.Page(wrong.page)), wrong.complaint)
		})
	}
}

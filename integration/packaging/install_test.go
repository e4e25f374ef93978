//go:build integration

// These tests take delayd as a user gets it: they follow docs/guides/install.md and the
// Dockerfile in a clone of this repository. So they see only what is committed.
package packaging_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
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

// release is the tag that a clone's commit gets.
const release = "v1.999.0"

// clone returns a terminal in a new clone, in a folder named delayd.
func clone(t *testing.T) manual.Terminal {
	t.Helper()
	origin, err := filepath.Abs("../..")
	require.NoError(t, err)
	terminal := manual.Terminal{Dir: t.TempDir(), Env: []string{
		"ORIGIN=file://" + origin,
		// With these, all the builds share one compilation, which Go's cache keeps wherever the clone is.
		"GOFLAGS=-trimpath", "CGO_ENABLED=0",
		// The sandbox has no network, and `make integration` has downloaded the modules.
		"GOPROXY=off", "GOSUMDB=off",
	}}
	terminal.Run(t, `git clone --quiet --depth 1 --no-tags "$ORIGIN" delayd; git -C delayd tag --no-sign `+release)
	terminal.Dir = filepath.Join(terminal.Dir, "delayd")
	return terminal
}

// script returns the commands under a heading of the clone's docs/guides/install.md.
func script(t *testing.T, clone manual.Terminal, heading string) string {
	t.Helper()
	scripts := manual.Read(t, filepath.Join(clone.Dir, "docs/guides/install.md")).Section(t, "## "+heading).Scripts()
	require.Len(t, scripts, 1)
	return scripts[0]
}

func assertStatic(t *testing.T, binary string) {
	t.Helper()
	file, err := elf.Open(binary)
	require.NoError(t, err)
	defer file.Close()
	for _, segment := range file.Progs {
		assert.NotContains(t, []elf.ProgType{elf.PT_INTERP, elf.PT_DYNAMIC}, segment.Type, "%s is linked dynamically", binary)
	}
}

func TestTheInstalledCommandServesAModuleThatImportsTheClientAndConsumerdelay(t *testing.T) {
	inClone, bin := clone(t), t.TempDir()
	inClone.Env = append(inClone.Env, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	assert.Contains(t, inClone.Run(t, script(t, inClone, "Install the command")), "delayd "+release+" ")
	manual.Terminal{Dir: t.TempDir(), Env: inClone.Env}.Start(t, "delayd dev").Await(t, "delayd dev is running")

	inShop := manual.Terminal{Dir: filepath.Join(inClone.Dir, "../shop"), Env: inClone.Env}
	require.NoError(t, os.CopyFS(inShop.Dir, os.DirFS("testdata/shop")))
	inShop.Run(t, "go mod init example.com/shop")
	assert.Contains(t, inShop.Run(t, script(t, inClone, "Use the Go packages")), "order 4711 arrived, after both delays: true")

	dependencies := inShop.Run(t, "go list -deps .")
	for _, serverOnly := range []string{"redis", "prometheus", "opentelemetry", "cobra"} {
		assert.NotContains(t, dependencies, serverOnly)
	}
}

// The other platforms would each take a minute to compile.
func TestAnArchiveMatchesItsChecksumAndHasTheVersionAndTheLicences(t *testing.T) {
	inClone := clone(t)
	output := inClone.Run(t, strings.ReplaceAll(script(t, inClone, "Build release archives"), "amd64", runtime.GOARCH))
	name := "delayd_" + release + "_linux_" + runtime.GOARCH
	assert.Contains(t, output, name+".tar.gz: OK")
	assert.Contains(t, output, "delayd "+release+" ")

	unpacked := filepath.Join(inClone.Dir, "dist", name)
	for file, text := range map[string]string{
		"LICENSE":                "Apache License",
		"README.md":              "# delayd",
		"docs/guides/install.md": "# Install",
		"THIRD_PARTY_LICENSES":   "The github.com/redis/go-redis Authors",
	} {
		content, err := os.ReadFile(filepath.Join(unpacked, file))
		require.NoError(t, err)
		assert.Contains(t, string(content), text, file)
	}
	assertStatic(t, filepath.Join(unpacked, "delayd"))
}

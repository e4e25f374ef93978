//go:build integration

// These tests hold delayd to docs/guides/redis.md, on real Redis in each release and form.
package redismodes_test

import (
	"flag"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/delayd/delayd/internal/testing/servers"
)

func TestMain(m *testing.M) {
	// Most tests wait for a time-out or an election, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	// The suite's random operations run four times here, so each run is shorter than package integration's.
	for name, value := range map[string]string{"rapid.seed": "2", "rapid.checks": "5", "rapid.steps": "100"} {
		_ = flag.Set(name, value)
	}
	logging.Disable() // go-redis prints each failed dial
	os.Exit(servers.Main(m))
}

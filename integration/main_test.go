//go:build integration

// These tests run against real Redis and real RocketMQ: `make integration`.
package integration_test

import (
	"os"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/delayd/delayd/internal/testing/servers"
)

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal") // the client logs several lines a second, and whole messages
	if spec := os.Getenv(memberVariable); spec != "" {
		os.Exit(runMember(spec))
	}
	os.Exit(servers.Main(m))
}

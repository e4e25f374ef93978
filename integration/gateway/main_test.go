//go:build integration

// These tests put RocketMQ's own clients, unmodified, in front of the gateway, and real brokers behind it.
package gateway_test

import (
	"os"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/delayd/delayd/internal/testing/servers"
)

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal") // the client logs several lines a second, and whole messages
	os.Exit(servers.Main(m, springOrders()))
}

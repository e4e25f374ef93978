package redisstore_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/storetest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func TestSuiteOnMiniredis(t *testing.T) {
	storetest.Run(t, storetest.Backend{Connect: redistest.Memory, InMemory: true})
}

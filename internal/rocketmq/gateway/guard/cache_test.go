package guard_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// dryRunsPerSend counts the client's dry run and delayd's own.
const dryRunsPerSend = 2

func TestConcurrentChecksShareOneQuestionAndLaterOnesPutNone(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		g := b.guard(t)
		var checks sync.WaitGroup
		for range 100 {
			checks.Go(func() { assert.Nil(t, g.Check(t.Context(), peer, send(shop, "orders"), "orders")) })
		}
		checks.Wait()
		assert.Equal(t, dryRunsPerSend, b.count(protocol.RequestSend))

		var before int
		b.change(func() { before = len(b.requests) })
		time.Sleep(guard.MaxAge/2 - time.Millisecond)
		require.Zero(t, check(t, g, shop, "orders"))
		b.change(func() { assert.Len(t, b.requests, before) })
	})
}

func TestAnAnswerInUseIsRenewedWithoutAWait(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		g := b.guard(t)
		for range 2 {
			require.Zero(t, check(t, g, shop, "orders"))
			time.Sleep(guard.MaxAge * 6 / 10)
		}
		// Had the answers not been renewed, they would have expired by now.
		b.change(func() { b.frozen = true })
		start := time.Now()
		require.Zero(t, check(t, g, shop, "orders"))
		assert.Zero(t, time.Since(start))
	})
}

func TestABrokerThatCannotBeAskedFailsClosedWithACodeThatClientsRetry(t *testing.T) {
	for name, fault := range map[string]func(*broker) *bool{
		"down":   func(b *broker) *bool { return &b.down },
		"frozen": func(b *broker) *bool { return &b.frozen },
	} {
		t.Run(name, func(t *testing.T) {
			withBroker(t, 5, func(t *testing.T, b *broker) {
				g := b.guard(t)
				require.Zero(t, check(t, g, shop, "orders"))
				b.change(func() { *fault(b) = true })
				time.Sleep(guard.MaxAge)
				requireRefusal(t, check(t, g, shop, "orders"), protocol.CodeNotAvailable, "can't ask the broker broker-a")
				assert.NoError(t, g.Problem(), "a broker that is down is no fault of the set-up")

				b.change(func() { *fault(b) = false })
				time.Sleep(time.Second)
				assert.Zero(t, check(t, g, shop, "orders"))
			})
		})
	}
}

func TestAWaitEndsWithItsContextOrWithTheGuard(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		b.frozen = true
		g, start := b.guard(t), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.NotNil(t, g.Check(ctx, peer, send(shop, "orders"), "orders"))

		answer := make(chan *protocol.Frame)
		go func() { answer <- g.Check(t.Context(), peer, send(shop, "orders"), "orders") }()
		synctest.Wait()
		g.Close()
		require.NotNil(t, <-answer)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestMadeUpKeysCostTheBrokerNothing(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		g := b.guard(t)
		for i := range 1000 {
			require.Equal(t, forbidden, check(t, g, remoting.Credentials{AccessKey: fmt.Sprint("key-", i), SecretKey: "x"}, "orders").Code)
		}
		b.change(func() { assert.Less(t, len(b.requests), 10) })
	})
}

func TestMadeUpTopicsSpendOnlyTheirSendersBudget(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		g, stranger := b.guard(t), remoting.Credentials{}
		flood := func() {
			for i := range 1000 {
				require.NotZero(t, check(t, g, stranger, fmt.Sprint("topic-", i)))
			}
		}
		flood()
		require.Equal(t, 500, b.count(protocol.RequestSend))
		time.Sleep(time.Second)
		flood()
		require.Equal(t, 550, b.count(protocol.RequestSend))

		requireRefusal(t, check(t, g, stranger, "another"), protocol.CodeNotAvailable, "too many")
		assert.Zero(t, check(t, g, shop, "orders"), "a user at the same address")
	})
}

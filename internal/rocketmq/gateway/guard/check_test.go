package guard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

const forbidden = protocol.CodeNoPermission

func TestEveryRequestNeedsTheRightKeyAndTheRightToItsTopic(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		g := b.guard(t)
		require.Zero(t, check(t, g, shop, "orders"))

		guess := remoting.Credentials{AccessKey: shop.AccessKey, SecretKey: "a guess"}
		requireRefusal(t, check(t, g, guess, "orders"), forbidden, "check signature failed")
		stolen := remoting.Credentials{AccessKey: delayd.AccessKey, SecretKey: shop.SecretKey}
		requireRefusal(t, check(t, g, stolen, "orders"), forbidden, "check signature failed")
		requireRefusal(t, check(t, g, remoting.Credentials{AccessKey: "nobody"}, "orders"), forbidden, `no user with the access key "nobody"`)
		assert.Equal(t, forbidden, check(t, g, remoting.Credentials{}, "orders").Code)

		require.Zero(t, check(t, g, delayd, "payroll"))
		requireRefusal(t, check(t, g, shop, "payroll"), forbidden, "User:shop has no permission to access Topic:payroll")
	})
}

func TestARequestThatWasChangedAfterItWasSignedIsRefused(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		g := b.guard(t)
		for name, change := range map[string]func(*protocol.Frame){
			"body":         func(f *protocol.Frame) { f.Body = []byte("order 8") },
			"field":        func(f *protocol.Frame) { f.Fields["properties"] = "DELAY\x011\x02" },
			"new field":    func(f *protocol.Frame) { f.Fields["extra"] = "1" },
			"no signature": func(f *protocol.Frame) { delete(f.Fields, "Signature") },
		} {
			request := send(shop, "orders")
			require.Nil(t, g.Check(t.Context(), peer, request, "orders"))
			change(request)
			assert.NotNil(t, g.Check(t.Context(), peer, request, "orders"), name)
		}
	})
}

func TestSecretsComeFromTheOptionsIfTheBrokerWithholdsThem(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		b.hidesUsers = true
		g := b.guard(t)
		require.Zero(t, check(t, g, delayd, "orders"))
		requireRefusal(t, check(t, g, shop, "orders"), forbidden, "add it and its secret to gateway-users")

		g = b.guard(t, func(o *guard.Options) { o.Users = map[string]string{shop.AccessKey: shop.SecretKey} })
		require.Zero(t, check(t, g, shop, "orders"))
		requireRefusal(t, check(t, g, shop, "payroll"), forbidden, "no permission")
	})
}

func TestAMaskedPasswordIsNoSecret(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		b.users[shop.AccessKey].secret = "******"
		assert.Equal(t, forbidden, check(t, b.guard(t), remoting.Credentials{AccessKey: shop.AccessKey, SecretKey: "******"}, "orders").Code)
	})
}

func TestChangesOnTheBrokerTakeEffectInTime(t *testing.T) {
	for name, change := range map[string]func(*user){
		"a new secret":    func(u *user) { u.secret = "a new secret" },
		"a revoked right": func(u *user) { u.topics = nil },
		"a disabled user": func(u *user) { u.disabled = true },
	} {
		t.Run(name, func(t *testing.T) {
			withEachRelease(t, func(t *testing.T, b *broker) {
				g := b.guard(t, func(o *guard.Options) { o.Users = map[string]string{shop.AccessKey: shop.SecretKey} })
				require.Zero(t, check(t, g, shop, "orders"))
				b.change(func() { change(b.users[shop.AccessKey]) })
				time.Sleep(guard.MaxAge)
				assert.Equal(t, forbidden, check(t, g, shop, "orders").Code)
			})
		})
	}
}

func TestANewSecretAndANewRightWorkAfterASecond(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		g, renewed := b.guard(t), remoting.Credentials{AccessKey: shop.AccessKey, SecretKey: "a new secret"}
		require.NotZero(t, check(t, g, shop, "payroll"))
		b.change(func() { b.users[shop.AccessKey].topics = []string{"payroll"} })
		time.Sleep(time.Second)
		require.Zero(t, check(t, g, shop, "payroll"))

		b.change(func() { b.users[shop.AccessKey].secret = renewed.SecretKey })
		assert.Zero(t, check(t, g, renewed, "payroll"))
	})
}

func TestAnACLThatIsSwitchedOnLaterIsObeyed(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		b.acl = false
		g := b.guard(t)
		require.Zero(t, check(t, g, remoting.Credentials{}, "payroll"))
		require.Zero(t, check(t, g, remoting.Credentials{AccessKey: "any", SecretKey: "any"}, "payroll"))

		b.change(func() { b.acl = true })
		time.Sleep(guard.MaxAge)
		assert.Equal(t, forbidden, check(t, g, remoting.Credentials{}, "payroll").Code)
		assert.Zero(t, check(t, g, shop, "orders"))
	})
}

func TestARuleBySourceAddressSeesTheClient(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		b.users[shop.AccessKey].from = gatewayAddr
		g := b.guard(t)
		neighbour := peer
		neighbour.Client = at(gatewayAddr)
		require.Nil(t, g.Check(t.Context(), neighbour, send(shop, "orders"), "orders"))
		requireRefusal(t, check(t, g, shop, "orders"), forbidden, "from 10.0.0.7")
	})
}

func TestASendCreatesATopicWhereTheBrokerWouldAndACancelNeverDoes(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		g := b.guard(t)
		requireRefusal(t, check(t, g, shop, "new"), protocol.CodeNoTopic, "topic[new] not exist")

		b.change(func() { b.createsTopics = true })
		recall := shop.Sign(&protocol.Frame{Code: protocol.RequestRecall, Fields: protocol.Fields{"topic": "new"}})
		require.Nil(t, g.Check(t.Context(), peer, recall, "new"))
		require.Nil(t, g.Authorize(t.Context(), peer, send(shop, "new"), "new"))
		b.change(func() { assert.NotContains(t, b.topics, "new") })
		assert.NotNil(t, g.Authorize(t.Context(), peer, send(shop, "payroll"), "payroll"))

		time.Sleep(time.Second)
		require.Zero(t, check(t, g, shop, "new"))
		b.change(func() { assert.True(t, b.topics["new"]) })
	})
}

func TestAMessageThatDelaydCouldNotDeliverIsRefusedButCanBeCancelled(t *testing.T) {
	for words, spoil := range map[string]func(*broker){
		"read-only on every broker":    func(b *broker) { b.topics["orders"] = false },
		"and let it publish to orders": func(b *broker) { b.users[delayd.AccessKey].topics = nil },
	} {
		withBroker(t, 5, func(t *testing.T, b *broker) {
			spoil(b)
			g := b.guard(t)
			refusal := check(t, g, shop, "orders")
			requireRefusal(t, refusal, forbidden, words)
			assert.NotContains(t, refusal.Remark, delayd.AccessKey)
			assert.Nil(t, g.Authorize(t.Context(), peer, send(shop, "orders"), "orders"))

			routedElsewhere := b.guard(t, func(o *guard.Options) { o.Delivers = func(string) bool { return false } })
			assert.Zero(t, check(t, routedElsewhere, shop, "orders"))
		})
	}
}

func TestOnlyARefusalOfTheQueueAllowsASend(t *testing.T) {
	for name, c := range map[string]struct {
		answer protocol.Frame
		code   int
	}{
		"a static topic": {protocol.Frame{Code: protocol.CodeNotLeader}, protocol.CodeSuccess},
		"a slave":        {protocol.Frame{Code: protocol.CodeBusy}, protocol.CodeNotAvailable},
		"a stored send":  {protocol.Frame{}, protocol.CodeNotAvailable},
		"an exception":   {protocol.Frame{Code: protocol.CodeSystemError, Remark: "NullPointerException"}, protocol.CodeSystemError},
		"a bad name": {
			protocol.Frame{Code: protocol.CodeBadParameter, Remark: "The specified topic: request queueId[2147483647] is illegal, contains"},
			protocol.CodeBadParameter,
		},
	} {
		withBroker(t, 5, func(t *testing.T, b *broker) {
			b.sendsGet = &c.answer
			assert.Equal(t, c.code, check(t, b.guard(t), shop, "orders").Code, name)
		})
	}
}

func TestARetryTopicIsRefusedWhateverTheBrokerSays(t *testing.T) {
	withBroker(t, 4, func(t *testing.T, b *broker) {
		b.acl, b.topics["%RETRY%billing"] = false, true
		requireRefusal(t, check(t, b.guard(t), shop, "%RETRY%billing"), forbidden, "retry topic")
	})
}

func TestLimitsAreTheBrokersOrSayThatTheyAreNot(t *testing.T) {
	assumed := guard.Limits{DelayLevels: protocol.DefaultDelayLevels(), MaxBodyBytes: protocol.MaxBodyBytes, Assumed: true}
	for name, c := range map[string]struct {
		change func(*broker)
		want   guard.Limits
	}{
		"read":         {func(*broker) {}, guard.Limits{DelayLevels: []time.Duration{2 * time.Second, 24 * time.Hour}, MaxBodyBytes: 1000}},
		"no right":     {func(b *broker) { b.hidesSettings = true }, assumed},
		"unknown unit": {func(b *broker) { b.settings += "messageDelayLevel=1s 2w\n" }, assumed},
		"overflow":     {func(b *broker) { b.settings += "messageDelayLevel=4000000000d\n" }, assumed},
	} {
		withBroker(t, 5, func(t *testing.T, b *broker) {
			c.change(b)
			g := b.guard(t)
			limits, err := g.Limits(t.Context(), peer)
			require.NoError(t, err)
			assert.Equal(t, c.want, limits, name)
			assert.NoError(t, g.Start(t.Context()), name)
		})
	}
}

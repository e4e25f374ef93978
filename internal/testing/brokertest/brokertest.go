// Package brokertest tests the RocketMQ destination against a broker, in memory or real: what it sends,
// an ordinary consumer must read back. It runs the suite that all destinations share, and then what is
// particular to RocketMQ: its size limits, its queues and its name servers.
package brokertest

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/testing/destinationtest"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// Broker is a running cluster of one broker, which creates no topic by itself.
type Broker struct {
	// NameServer is its address, on 127.0.0.1.
	NameServer string
	// AddedBytes is how much it adds to the properties of each message: [AddedByV5] or [AddedByV4].
	AddedBytes int
	// CreateTopic returns once the name server knows the topic.
	CreateTopic func(tb testing.TB, name string, queues int)
}

// Run runs the suite.
func Run(t *testing.T, broker Broker) {
	destinationtest.RunWithoutFaults(t, destinationtest.Subject{
		Serve: func(tb testing.TB, topic string, receive destinationtest.Receiver) string {
			broker.CreateTopic(tb, topic, queueCount)
			Consume(tb, broker.NameServer, topic, func(a Arrival) { receive(convert.Read(&a.Message)) })
			return broker.NameServer
		},
		Open:  func(tb testing.TB, addr string) dispatch.Destination { return connect(tb, addr, rocketmq.Options{}) },
		Omits: []string{"OrderKey"},
		OneID: true,
	})
	for name, test := range map[string]func(*fixture){
		"TheLargestMessageArrivesAndSoDoesNext": theLargestMessageArrives,
		"TheLargestPropertiesArriveTogether":    theLargestPropertiesArriveTogether,
		"PropertiesAtTheBrokersLimitDoNoHarm":   propertiesAtTheBrokersLimitDoNoHarm,
		"ManySmallMessagesAreAccepted":          manySmallMessagesAreAccepted,
		"AnEmptyBodyArrives":                    anEmptyBodyArrives,
		"KeysGoWhereJavaPutsThem":               keysGoWhereJavaPutsThem,
		"ATrickleReachesEveryQueue":             aTrickleReachesEveryQueue,
		"AnOversizeMessageIsRefusedAlone":       anOversizeMessageIsRefusedAlone,
		"AMissingTopicWaitsBesideAHealthyOne":   aMissingTopicWaitsBesideAHealthyOne,
		"ANameServerMayBeAHostName":             aNameServerMayBeAHostName,
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, broker: broker, topic: newTopicName(), destination: connect(t, broker.NameServer, rocketmq.Options{})}
			broker.CreateTopic(t, f.topic, queueCount)
			test(f)
		})
	}
}

const queueCount = 8

// fixture is one test's own topic and destination.
type fixture struct {
	*testing.T
	broker      Broker
	topic       string
	destination *rocketmq.Destination
}

func newTopicName() string {
	return "suite-" + rand.Text()
}

func connect(tb testing.TB, nameServer string, options rocketmq.Options) *rocketmq.Destination {
	tb.Helper()
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{NameServers: []string{nameServer}, Timeout: sendtest.Patience})
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, cluster.Close()) })
	options.Clusters = []*rocketmq.Cluster{cluster}
	destination, err := rocketmq.New(options)
	require.NoError(tb, err)
	return destination
}

// deliver sends messages that delayd would have accepted.
func (f *fixture) deliver(batch []message.Delivery) {
	f.Helper()
	for i := range batch {
		require.NoError(f, batch[i].Validate())
	}
	sendtest.Deliver(f, f.destination, batch)
}

// read returns the first messages of a topic.
func (f *fixture) read(topic string, count int) []Arrival {
	f.Helper()
	incoming := make(chan Arrival, count)
	Consume(f, f.broker.NameServer, topic, func(arrival Arrival) {
		select {
		case incoming <- arrival:
		default:
			f.Errorf("more than %d messages arrived", count)
		}
	})
	arrivals := make([]Arrival, count)
	for i := range arrivals {
		arrivals[i] = sendtest.Receive(f, incoming)
	}
	return arrivals
}

//go:build integration

package faults_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// rocketMQ is a run's cluster.
type rocketMQ struct {
	*servers.Cluster
	// admin is delayd's login. It is empty if the cluster has no ACL.
	admin remoting.Credentials
}

// startSecured starts two brokers that have ACL.
func startSecured(t *testing.T) rocketMQ {
	t.Helper()
	cluster := servers.NewSecuredCluster(t, servers.V5, nil)
	cluster.AddSecuredBroker(t, "broker-b")
	return rocketMQ{cluster, remoting.Credentials{AccessKey: servers.AccessKey, SecretKey: servers.SecretKey}}
}

// sharedBroker is quicker to get, for a run that doesn't harm it.
func sharedBroker(t *testing.T) rocketMQ {
	t.Helper()
	return rocketMQ{Cluster: servers.RocketMQ(t, servers.V5)}
}

// prepare makes a run's topics. It returns the nodes' flags for the cluster, and the login of the
// producers, who may only publish to the gateway's topics.
func (mq rocketMQ) prepare(t *testing.T, topics faults.Topics) (flags []string, login remoting.Credentials) {
	t.Helper()
	for _, topic := range slices.Concat(topics.Broker, topics.Gateway) {
		mq.CreateTopic(t, topic, queueCount)
	}
	flags = []string{"--rocketmq", mq.NameServer}
	if mq.admin.AccessKey == "" {
		return flags, login
	}
	login = remoting.Credentials{AccessKey: "producer-" + message.NewID()[:6], SecretKey: servers.SecretKey}
	rights := servers.Rights{Topics: map[string]string{}}
	for _, topic := range topics.Gateway {
		rights.Topics[topic] = "Pub"
	}
	mq.AddUser(t, login.AccessKey, rights)
	return append(flags, "--rocketmq-access-key", mq.admin.AccessKey, "--rocketmq-secret-key", mq.admin.SecretKey), login
}

// layOutKeys has each topic's order keys spread over all the brokers while they are up. A topic that
// was first used during an outage would gain queues afterwards, which may move keys.
func (r *rig) layOutKeys() {
	store := r.nodes[0].direct
	for _, topic := range r.topics.Broker {
		_, err := store.Submit(r.t.Context(), message.Message{Topic: topic, OrderKey: "first", Body: []byte("first"), Due: message.After(0)})
		require.NoError(r.t, err)
	}
	servers.WaitFor(r.t, "the first messages to be delivered", func() bool {
		stats, err := store.Stats(r.t.Context())
		return err == nil && stats.Counts == message.Counts{}
	})
	r.readBrokers() // They are no part of a round.
}

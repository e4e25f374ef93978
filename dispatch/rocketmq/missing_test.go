package rocketmq

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

func TestAQueueThatTheViewLacksBringsTheNextLookupForward(t *testing.T) {
	cluster, err := NewCluster(ClusterOptions{NameServers: []string{"127.0.0.1:1"}})
	require.NoError(t, err)
	require.NoError(t, cluster.Close()) // A lookup then fails at once, which shows that one was wanted.
	for queue, want := range map[message.Queue]bool{
		{Broker: "a", ID: 1}: false, {Broker: "a", ID: 2}: true, {Broker: "b"}: true, {Cluster: "other", Broker: "b"}: false,
	} {
		r := newRoute(cluster, "orders", &Options{Clusters: []*Cluster{cluster}})
		r.view, r.fetchedAt = r.newView(r.view, layout{{Broker: "a", Queues: 2}}, nil, nil), time.Now().Add(-failingRefreshEvery)
		r.refresh(map[message.Queue]bool{queue: true})
		assert.Equal(t, want, errors.Is(r.view.err, errClosed), queue)
	}
}

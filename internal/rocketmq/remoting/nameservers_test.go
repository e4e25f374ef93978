package remoting_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// nameServer gives the same answer to everything.
func nameServer(t *testing.T, code int, body string) string {
	s := listen(t)
	answer := func(context.Context, *server.Conn, *protocol.Frame) *protocol.Frame {
		return &protocol.Frame{Code: code, Body: []byte(body)}
	}
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Server{Handle: answer}.Serve(t.Context(), s.listener)) })
	t.Cleanup(serving.Wait)
	return s.addr
}

func route(t *testing.T, addrs ...string) ([]protocol.Broker, error) {
	servers, err := remoting.Dialer{}.NewNameServers(addrs)
	require.NoError(t, err)
	defer servers.Close()
	return servers.Route(t.Context(), "orders")
}

// realRoute has the bare numeric keys of a real name server's answer.
const realRoute = `{"brokerDatas":[
	{"brokerAddrs":{0:"10.0.0.2:10911",1:"10.0.0.3:10911"},"brokerName":"b\",1:","cluster":"c"},
	{"brokerAddrs":{1:"10.0.0.4:10911"},"brokerName":"masterless","cluster":"c"},
	{"brokerAddrs":{"0":"10.0.0.5:10911"},"brokerName":"read-only","cluster":"c"},
	{"brokerAddrs":{ 0 : "[fd00::1]:10911" },"brokerName":"a","cluster":"c"}],"filterServerTable":{},"queueDatas":[
	{"brokerName":"read-only","perm":4,"readQueueNums":2,"writeQueueNums":2},
	{"brokerName":"masterless","perm":6,"readQueueNums":3,"writeQueueNums":3},
	{"brokerName":"b\",1:","perm":6,"readQueueNums":8,"topicSysFlag":0,"writeQueueNums":4},
	{"brokerName":"a","perm":2,"readQueueNums":5,"writeQueueNums":5}]}`

func TestARouteListsBrokersByNameWithTheQueuesThatCanBeUsed(t *testing.T) {
	brokers, err := route(t, nameServer(t, protocol.CodeSuccess, realRoute))
	require.NoError(t, err)
	assert.Equal(t, []protocol.Broker{
		{Name: "a", Master: "[fd00::1]:10911", WriteQueues: 5},
		{Name: `b",1:`, Master: "10.0.0.2:10911", Slaves: map[int64]string{1: "10.0.0.3:10911"}, ReadQueues: 8, WriteQueues: 4},
		{Name: "masterless", Slaves: map[int64]string{1: "10.0.0.4:10911"}, ReadQueues: 3},
		{Name: "read-only", Master: "10.0.0.5:10911", ReadQueues: 2},
	}, brokers)
}

func TestATopicIsMissingOnlyIfNoNameServerKnowsIt(t *testing.T) {
	dead := listen(t)
	require.NoError(t, dead.listener.Close())
	_, err := route(t, dead.addr, nameServer(t, protocol.CodeNoTopic, ""), nameServer(t, protocol.CodeSuccess, realRoute))
	require.NoError(t, err)
	_, err = route(t, nameServer(t, protocol.CodeNoTopic, ""), dead.addr)
	require.ErrorIs(t, err, remoting.ErrNoTopic)
	_, err = route(t, dead.addr)
	assert.ErrorContains(t, err, "no RocketMQ name server answers at "+dead.addr)
}

func TestAnAnswerThatIsNoRouteIsAnError(t *testing.T) {
	const most = `{"brokerName":"a","perm":4,"readQueueNums":65535}`
	for cause, addr := range map[string]string{
		"check that it is a name server": nameServer(t, protocol.CodeUnsupported, ""),
		"can't be used":                  nameServer(t, protocol.CodeSuccess, "<html>"),
		"more than 65536 queues":         nameServer(t, protocol.CodeSuccess, `{"queueDatas":[`+most+`,`+most+`]}`),
	} {
		_, err := route(t, addr)
		assert.ErrorContains(t, err, cause)
	}
}

package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/fuzztest"
)

// Each body has <NAME-ID> where a server's address stands.
var bodiesWithAddrs = map[string]string{
	"a route with bare keys": `{"brokerDatas":[{"brokerAddrs":{0:"<a-0>",1:"<a-1>"},"brokerName":"a","cluster":"c"},` +
		`{"brokerAddrs":{0:"<b-0>"},"brokerName":"b","enableActingMaster":false}],"filterServerTable":{},` +
		`"queueDatas":[{"brokerName":"a","perm":6,"readQueueNums":4}]}`,
	"a route in standard JSON": `{ "brokerDatas": [ {"brokerName": "a", "brokerAddrs": {"0": "<a-0>", "-1": "<a--1>"}, "zoneName": null} ] }`,
	"a static topic": `{"brokerDatas":[{"brokerAddrs":{0:"<a-0>"},"brokerName":"a"}],"orderTopicConf":"a:4;\"brokerAddrs\":{0:\"x\"}",` +
		`"topicQueueMappingByBroker":{"a":{"bname":"a","currIdMap":{0:0,2:1},"epoch":1700000000000,"scope":"__global__"}}}`,
	"a cluster":  `{"brokerAddrTable":{"a":{"brokerAddrs":{0:"<a-0>",2:"<a-2>"},"brokerName":"a"}},"clusterAddrTable":{"c":["a"]}}`,
	"no brokers": `{"brokerDatas":[],"brokerAddrTable":null}`,
}

func TestRewritingChangesTheAddressesAndNothingElse(t *testing.T) {
	for name, body := range bodiesWithAddrs {
		before := strings.NewReplacer("<", "real-", ">", ":10911").Replace(body)
		after, err := RewriteAddrs([]byte(before), func(e Endpoint) (string, error) {
			assert.Equal(t, fmt.Sprintf("real-%s-%d:10911", e.Broker, e.ID), e.Addr, name)
			return fmt.Sprintf("<%s-%d>", e.Broker, e.ID), nil
		})
		require.NoError(t, err, name)
		assert.Equal(t, body, string(after), name)
	}
}

func TestABodyThatMayHideAnAddressIsNotRewritten(t *testing.T) {
	for _, body := range []string{
		``, `[]`, `{"brokerDatas":[{"brokerAddrs":{0:"a:1"},"brokerName":"a"}]`, `{"brokerDatas":[{"brokerAddrs":{0:"a:1"}}]}`,
		`{"brokerDatas":[{"brokerAddrs":{"$ref":"$.other"},"brokerName":"a"}]}`, `{"brokerDatas":{}}`, `{} {}`,
	} {
		_, err := RewriteAddrs([]byte(body), func(Endpoint) (string, error) { return "", nil })
		assert.Error(t, err, body)
	}
	noPort := errors.New("no port")
	_, err := RewriteAddrs([]byte(bodiesWithAddrs["a cluster"]), func(Endpoint) (string, error) { return "", noPort })
	assert.ErrorIs(t, err, noPort)
}

func FuzzRewriteAddrs(f *testing.F) {
	for _, body := range bodiesWithAddrs {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		const gateway = "[::1]:9976"
		var rewritten []byte
		var err error
		fuzztest.RequireBounded(t, len(body), func() {
			rewritten, err = RewriteAddrs(body, func(Endpoint) (string, error) { return gateway, nil })
		})
		if err != nil {
			return
		}
		before, err := Endpoints(body)
		require.NoError(t, err)
		for i := range before {
			before[i].Addr = gateway
		}
		after, err := Endpoints(rewritten)
		require.NoError(t, err)
		require.Equal(t, before, after)
		require.True(t, json.Valid(rewritten) || !json.Valid(body), "JSON must stay JSON")
	})
}

package cli

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

func TestExplainGroupGivesEachStrategysSplit(t *testing.T) {
	t.Parallel()
	const rooms = " --route hz@a:2,sh@b:2 --members A,B,C --member-rooms A=hz,B=hz2,C=sh2 --regions hz=z,hz2=z,sh=s,sh2=s"
	for args, want := range map[string]string{
		"--route y:1,x:1 --members C,B,A":                                        `{"A":["x:0"],"B":["y:0"],"C":[]},"unread":[]`,
		"--strategy circle --route x:3 --members B,A":                            `{"A":["x:0","x:2"],"B":["x:1"]},"unread":[]`,
		"--strategy machine-room --rooms hz --route sh@b:1,hz@a:1 --members A":   `{"A":["hz@a:0"]},"unread":["sh@b:0"]`,
		"--strategy config --route x:3 --members A,B --assign A=x:0,B=x:0,C=x:1": `{"A":["x:0"],"B":["x:0"]},"unread":["x:1","x:2"],"read_twice":["x:0"]`,

		"--strategy nearby" + rooms:           `{"A":["hz@a:0","hz@a:1","sh@b:0"],"B":["sh@b:1"],"C":[]},"unread":[]`,
		"--strategy locality" + rooms:         `{"A":["hz@a:0","hz@a:1"],"B":[],"C":["sh@b:0","sh@b:1"]},"unread":[]`,
		"--strategy locality --share" + rooms: `{"A":["hz@a:0"],"B":["hz@a:1"],"C":["sh@b:0","sh@b:1"]},"unread":[]`,

		`--strategy nearby --inner circle --route x:3 --broker-rooms x=hz --members 1@😀,2@a="b,3@c --member-rooms 1@😀=hz,2@a="b=hz,3@c=sh`: `{"1@😀":["x:0","x:2"],"2@a=\"b":["x:1"],"3@c":[]},"unread":[]`,

		"--strategy consistent-hash --topic orders --route broker-a:4 --members 10.0.0.9@x,10.0.0.11@x": `{"10.0.0.11@x":["broker-a:3"],"10.0.0.9@x":["broker-a:0","broker-a:1","broker-a:2"]},"unread":[]`,
	} {
		assert.JSONEq(t, `{"owners":`+want+`}`, shell{}.ok(t, explainArgs("group --json "+args)...), args)
	}
}

func TestTheCommandDocsExplanationsAreWhatIsPrinted(t *testing.T) {
	t.Parallel()
	examples := strings.Split(readDoc(t, "cli.md"), "$ delayd explain ")[1:]
	assert.Len(t, examples, 2)
	for _, example := range examples {
		args, rest, _ := strings.Cut(example, "\n")
		want, _, _ := strings.Cut(rest, "```")
		assert.Equal(t, want, shell{}.ok(t, explainArgs(args)...))
	}
}

func TestExplainGroupPointsOutSlips(t *testing.T) {
	t.Parallel()
	_, stderr := shell{}.run(t, exitDone, explainArgs("group --strategy nearby --share --route x:1 --members A")...)
	assert.Regexp(t, "^nearby ignores --share.\nA has no room .*\nx has no room .*\n$", stderr)
}

// serveRoute runs a name server that answers each connection's first request with the route.
func serveRoute(t *testing.T, route string) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	answer := func(context.Context, *server.Conn, *protocol.Frame) *protocol.Frame {
		return &protocol.Frame{Body: []byte(route)}
	}
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Server{Handle: answer}.Serve(t.Context(), listener)) })
	t.Cleanup(serving.Wait)
	return listener.Addr().String()
}

func TestExplainCountsWriteQueuesForKeysAndReadQueuesForGroups(t *testing.T) {
	t.Parallel()
	sh := shell{}.with("DELAYD_TOPIC=orders", "DELAYD_JSON=true", "DELAYD_ROCKETMQ="+serveRoute(t,
		`{"queueDatas":[{"brokerName":"x","readQueueNums":2,"writeQueueNums":1,"perm":6}],
		"brokerDatas":[{"brokerName":"x","brokerAddrs":{0:"127.0.0.1:1"}}]}`))
	assert.JSONEq(t, `{"queues":{"a":"x:0"}}`, sh.ok(t, explainArgs("key a")...))
	assert.JSONEq(t, `{"owners":{"A":["x:0","x:1"]},"unread":[],"after":{"owners":{"A":["x:0"]},"unread":[]},"moved":["x:1"]}`,
		sh.ok(t, explainArgs("group --members A --new-route x:1")...))
}

func TestExplainUsesAStaticTopicsLogicalQueues(t *testing.T) {
	t.Parallel()
	sh := shell{}.with("DELAYD_TOPIC=orders", "DELAYD_JSON=true", "DELAYD_ROCKETMQ="+serveRoute(t,
		`{"queueDatas":[{"brokerName":"x","readQueueNums":8,"writeQueueNums":8,"perm":6}],
		"brokerDatas":[{"brokerName":"x","brokerAddrs":{"0":"127.0.0.1:1"}}],
		"topicQueueMappingByBroker":{"x":{"topic":"orders","scope":"__global__","totalQueues":2,"currIdMap":{"0":5,"1":6}}}}`))
	assert.JSONEq(t, `{"owners":{"A":["__syslo__global__:0","__syslo__global__:1"]},"unread":[]}`, sh.ok(t, explainArgs("group --members A")...))
}

func TestExplainGroupRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                              "say who is in the group",
		"--members A,A":                 "given twice",
		"--members A --new-members B,B": "--new-members: ",
		"--members " + strings.Repeat("A,", 1001):    "at most 1000",
		"--members A --strategy ring":                "use one of: averagely",
		"--members A --inner nearby":                 "use one of: averagely",
		"--members A --strategy machine-room":        "needs --rooms",
		"--members A --strategy consistent-hash":     "needs --topic",
		"--members A --strategy config":              "needs --assign",
		"--members A --virtual-nodes 0":              "from 1 to",
		"--members A --member-rooms A":               "not ID=ROOM",
		"--members A --member-rooms A=hz,A=sh":       "keep one",
		"--members A --strategy config --assign A=x": "not ID=BROKER:QUEUE",

		"--members A,B,C,D,E,F --strategy consistent-hash --topic t --virtual-nodes 10000": "give fewer",
	} {
		assert.Contains(t, shell{}.fails(t, exitUsage, explainArgs("group --route x:1 "+args)...), want, args)
	}
}

package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func explainArgs(line string) []string { return strings.Fields("explain " + line) }

func TestExplainKeyGivesEachSelectorsQueue(t *testing.T) {
	t.Parallel()
	for selector, want := range map[string]string{
		"hash":        `{"order-1":"broker-a:2","𠮷野家":"broker-a:1"}`,
		"hash-fnv":    `{"order-1":"broker-a:1","𠮷野家":"broker-a:3"}`,
		"broker-hash": `{"order-1":"broker-a:3","𠮷野家":"broker-b:7"}`,
		"rendezvous":  `{"order-1":"broker-a:2","𠮷野家":"broker-b:0"}`,
		"machine-room --rooms hz --broker-rooms broker-b=hz": `{"order-1":"broker-b:6","𠮷野家":"broker-b:5"}`,
	} {
		got := shell{}.ok(t, explainArgs("key order-1 𠮷野家 --json --route broker-b:8,broker-a:4 --selector "+selector)...)
		assert.JSONEq(t, `{"queues":`+want+`}`, got, selector)
	}
}

func TestExplainKeySaysWhenASelectorIgnoresTheKey(t *testing.T) {
	t.Parallel()
	stdout, stderr := shell{}.run(t, exitDone, explainArgs("key a a --selector random --route b:4")...)
	assert.Equal(t, "KEY  QUEUE\na    b:1\n", stdout)
	assert.Regexp(t, "^random ignores the key.* go by hash", stderr)
}

func TestExplainKeyShowsWhatAChangeMoves(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "KEY  QUEUE  AFTER\na    x:1    (stays)\nd    x:0    y:0\n\n1 of 2 keys would move.\n",
		shell{}.ok(t, explainArgs("key a d --route x:4 --new-route x:4,y:4")...))
	assert.JSONEq(t, `{"queues":{"a":"x:0"},"after":{"queues":{"a":"x:0"}},"moved":[]}`,
		shell{}.ok(t, explainArgs("key a --route x:1 --new-selector rendezvous --json")...))
}

func TestExplainTakesTheRouteThatAFlagNames(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	node.ok(t, "send", "orders", "x", "--delay", "0s", "--id", "first")
	node.stdout.await(t, "delivered first")
	assert.Contains(t, node.ok(t, explainArgs("key a --topic orders")...), "devbroker:1")
	assert.Contains(t, shell{}.with("DELAYD_ROUTE=junk").ok(t, explainArgs("key a --topic orders --rocketmq "+node.broker)...), "devbroker:1")
	assert.Contains(t, shell{}.with("DELAYD_ROCKETMQ=junk").ok(t, explainArgs("key a --route x:4")...), "x:1")
	assert.Contains(t, node.with("DELAYD_ROUTE=x:4").fails(t, exitUsage, explainArgs("key a")...), "DELAYD_ROCKETMQ and DELAYD_ROUTE")
}

func TestExplainKeyFailsWhereMessagesWouldWait(t *testing.T) {
	t.Parallel()
	sh := nobody(t)
	for args, want := range map[string]string{
		"--topic orders":              "no RocketMQ name server answers",
		"--route x:0":                 "no writable queue",
		"--route x:1 --new-route x:0": "after the change",
		"--route sh@x:1 --selector machine-room --rooms hz": "is in --rooms",
	} {
		assert.Contains(t, sh.fails(t, exitFailed, explainArgs("key a "+args)...), want, args)
	}
}

func TestExplainKeyRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--route x:1":                           "KEY is missing",
		"a":                                     "say which route",
		"a --route x":                           "not BROKER:QUEUES",
		"a --route 4":                           "not BROKER:QUEUES",
		"a --route x:-1":                        "not BROKER:QUEUES",
		"a --route x:1,x:2":                     "given twice",
		"a --route x:1,y:9223372036854775807":   "at most 65536",
		"a --route x:1 --new-route y":           "--new-route: ",
		"a --route x:1 --rocketmq 127.0.0.1:1":  "keep one",
		"a --rocketmq 127.0.0.1:1":              "needs --topic",
		"a --rocketmq nowhere --topic t":        "host:port",
		"a --route x:1 --topic a.b":             "no topic can be named",
		"a --route x:1 --selector fnv":          "use one of: hash",
		"a --route x:1 --selector machine-room": "needs --rooms",
	} {
		assert.Contains(t, shell{}.fails(t, exitUsage, explainArgs("key "+args)...), want, args)
	}
	assert.Contains(t, shell{}.fails(t, exitUsage, "explain", "key", "", "--route", "x:1"), "KEY is empty")
}

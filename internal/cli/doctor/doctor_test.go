package doctor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

func TestNothingIsChangedOrSent(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t, "orders", "new", "hooked")
	require.NoError(t, ns.Submit(t.Context(), message.Message{Topic: "orders", Body: []byte("x"), Due: message.After(0)})[0].Err)
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the webhook got a request") }))
	defer hook.Close()
	broker := startBroker(t, devbroker.Options{}, "orders")
	before := ns.server.Dump()

	findings := Examine(t.Context(), deployment(t, "", ns.flag, "--rocketmq", broker, "--webhook", hook.URL, "--webhook-topics=hooked"))

	expect(t, of("config", findings), said{health.OK, "", "1 cluster, 1 webhook"})
	expect(t, of("config", findings), said{health.OK, "", " and 2 routes"})
	expect(t, of("namespace", findings), said{health.OK, "", "2 shards"})
	expect(t, of("clocks", findings), said{health.OK, "", "this machine"})
	expect(t, of("shards", findings), said{health.Problem, "", "no node is running"})
	expect(t, of("name-servers", findings), said{health.OK, "", broker})
	expect(t, of("brokers", findings), said{health.OK, "", "rocketmq/devbroker"})
	expect(t, of("webhooks", findings), said{health.OK, "", hook.URL})
	expect(t, of("routes", findings), said{health.OK, "", "a broker will create new"})
	assert.Equal(t, before, ns.server.Dump())
	nameServer := remoting.Dialer{}.NewClient(broker)
	defer nameServer.Close()
	topics, err := nameServer.Topics(t.Context())
	require.NoError(t, err)
	assert.NotContains(t, topics, "new")
}

func TestGivenOnlyRedisItSaysWhatItLeftOutAndCreatesNoNamespace(t *testing.T) {
	t.Parallel()
	empty := miniredis.RunT(t)
	findings := Examine(t.Context(), deployment(t, "", "--redis=redis://"+empty.Addr()))

	expect(t, of("namespace", findings), said{health.Warning, "", `no namespace "delayd"`})
	for _, check := range []string{"config", "node", "eviction", "shards", "name-servers", "brokers", "webhooks", "routes", "overdue"} {
		expect(t, of(check, findings), said{health.NotChecked, "", ""})
	}
	assert.Empty(t, empty.Keys())
}

func TestEachOfRedissFaultsGoesToItsCheck(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	examine := func(info string, args ...string) []health.Finding {
		ns.server.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
			if command == "INFO" && info == "" {
				peer.WriteError("NOPERM no info for you")
			} else if command == "INFO" {
				peer.WriteBulk("# Server\r\n" + strings.ReplaceAll(info, " ", "\r\n"))
			}
			return command == "INFO"
		})
		return Examine(t.Context(), deployment(t, "", append(args, ns.flag)...))
	}
	const sound = "redis_version:7.2.4 valkey_version:9.0.3 maxmemory_policy:noeviction aof_enabled:1 connected_slaves:0 used_memory:1048576 maxmemory:4194304"
	findings := examine(sound)
	expect(t, of("redis", findings), said{health.OK, "", "Valkey 9.0.3"})
	expect(t, of("eviction", findings), said{health.OK, "", ""})
	expect(t, of("persistence", findings), said{health.OK, "", ""})
	expect(t, of("headroom", findings), said{health.OK, "", "1.0 MiB of 4.0 MiB"})

	findings = examine("redis_version:6.0.1 maxmemory_policy:allkeys-lru aof_enabled:0 used_memory:9 maxmemory:8", "--shards=3")
	expect(t, of("redis", findings), said{health.Problem, "", "| use Redis 6.2"})
	expect(t, of("eviction", findings), said{health.Problem, "", "| set maxmemory-policy noeviction"})
	expect(t, of("persistence", findings), said{health.Warning, "", "| set appendonly yes"})
	expect(t, of("headroom", findings), said{health.Problem, "", "| raise maxmemory"})
	expect(t, of("namespace", findings), said{health.Problem, "", "2 shards, not 3"})

	expect(t, of("persistence", examine(sound, "--durability=replicas:1")), said{health.Problem, "", "start the replicas"})
	expect(t, of("redis", examine("")), said{health.Warning, "", "allow +info"}, said{health.NotChecked, "", "its version"})
}

func TestServersThatHangAreReportedAndStopNoOtherCheck(t *testing.T) {
	t.Parallel()
	hung := listen(t).Addr().String()
	broker := startBroker(t, devbroker.Options{Advertise: hung})
	d := deployment(t, fmt.Sprintf(`
redis: redis://%s
clusters: {a: {name-servers: [%[1]s]}, b: {name-servers: [%s, %s]}}
webhooks: {secure: {url: "https://%[1]s/hook"}}
routes: [{topics: [x], to: [secure]}, {topics: ["*"], to: [a, b]}]`, hung, broker, refusing(t)))
	d.Node = NewNode("http://"+hung, "", nil)

	findings := Examine(t.Context(), d)

	expect(t, of("config", findings), said{health.OK, "", ""})
	expect(t, of("node", findings), said{health.Problem, "", "no answer in time"})
	expect(t, of("redis", findings), said{health.Problem, "", "no Redis answers"})
	expect(t, of("name-servers", findings), said{health.Problem, "", "cluster a (no answer in time)"}, said{health.Warning, "", "cluster b (connection refused)"})
	expect(t, of("brokers", findings), said{health.Problem, "", "b/devbroker doesn't answer"}, said{health.NotChecked, "", "cluster a"})
	expect(t, of("webhooks", findings), said{health.Problem, "", "no answer in time"})
}

// answering is a name server's or broker's answer to one kind of request.
func answering(code int, response protocol.Frame) func(*protocol.Frame) *protocol.Frame {
	return func(request *protocol.Frame) *protocol.Frame {
		if own := response; request.Code == code {
			return &own
		}
		return nil
	}
}

func TestBrokersThatTakeNoMessagesAreFound(t *testing.T) {
	t.Parallel()
	brokers := func(table string) string {
		return startBroker(t, devbroker.Options{Intercept: answering(protocol.RequestBrokers, protocol.Frame{Body: []byte(`{"brokerAddrTable":` + table + `}`)})})
	}
	examine := func(nameServers string) []health.Finding {
		return Examine(t.Context(), deployment(t, "", "--rocketmq", nameServers))
	}
	locked := startBroker(t, devbroker.Options{
		Intercept: answering(protocol.Probe().Code, protocol.Frame{Code: protocol.CodeNoPermission, Remark: "User:hunter2 is not found"}),
	})

	expect(t, of("brokers", examine(brokers(`{}`))), said{health.Problem, "", "no running broker"})
	expect(t, of("brokers", examine(brokers(`{"a":{"brokerAddrs":{1:"slave:1"}}}`))), said{health.Problem, "", "start its master"})
	findings := examine(locked + "," + brokers(`{}`))
	expect(t, of("brokers", findings), said{health.Problem, "", "refuses the login"})
	expect(t, of("name-servers", findings), said{health.Warning, "", "doesn't know of devbroker"})
	assert.NotContains(t, fmt.Sprint(findings), "hunter2")
}

func TestTopicsWithNowhereToGoAreFound(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t, "fine", "stray", "missing", "missing2", "frozen", "far", "half", "unlisted", "unlisted-not", "missing.dot")
	readOnly := answering(protocol.RequestRoute, protocol.Frame{Body: []byte(
		`{"queueDatas":[{"brokerName":"b","writeQueueNums":4,"perm":4}],"brokerDatas":[{"brokerName":"b","brokerAddrs":{0:"b:1"}}]}`)})
	findings := Examine(t.Context(), deployment(t, fmt.Sprintf(`
clusters: {a: {name-servers: [%s], room: hz}, ro: {name-servers: [%s]}, shy: {name-servers: [%s]}}
routes:
  - {topics: [fine], to: [a], selector: machine-room, rooms: [hz]}
  - {topics: [far], to: [a], selector: machine-room, rooms: [sh]}
  - {topics: ["missing*"], to: [a]}
  - {topics: [frozen], to: [ro]}
  - {topics: [half], to: [a, shy]}
  - {topics: ["unlisted*"], to: [shy]}`,
		startBroker(t, devbroker.Options{NoAutoCreate: true}, "fine", "far", "half"),
		startBroker(t, devbroker.Options{Intercept: readOnly}, "frozen"),
		startBroker(t, devbroker.Options{NoAutoCreate: true, Intercept: answering(protocol.RequestTopicList, protocol.Frame{Code: 1})}, "unlisted"),
	), ns.flag))

	expect(t, of("routes", findings),
		said{health.Problem, health.NoRoute, "far (1 waiting message): no broker for it in cluster a is in the route's rooms"},
		said{health.Problem, health.NoRoute, "frozen (1 waiting message): no queue in cluster ro can be written to"},
		said{health.Problem, health.NoRoute, "missing, missing2 (2 waiting messages): no running broker of cluster a has it"},
		said{health.Problem, health.NoRoute, "missing.dot (1 waiting message): RocketMQ allows no such name"},
		said{health.Problem, health.NoRoute, "stray (1 waiting message): no route in the config"},
		said{health.Problem, health.NoRoute, "unlisted-not (1 waiting message): no running broker of cluster shy"},
		said{health.Warning, health.NoRoute, "half (1 waiting message): no running broker of cluster shy"})
}

func TestWorkAndOutputAreBoundedWithTenThousandTopics(t *testing.T) {
	t.Parallel()
	var topics []string
	stats := message.Stats{Topics: map[string]message.Counts{}, Controls: map[string]message.Control{}}
	for i := range 10_000 {
		topic := fmt.Sprint("t", i)
		topics, stats.Topics[topic], stats.Controls[topic] = append(topics, topic), message.Counts{Scheduled: 1, Due: 1}, message.Control{Paused: true}
	}
	var lookups, listings atomic.Int64
	list := answering(protocol.RequestTopicList, protocol.Frame{Body: []byte(`{"topicList":["` + strings.Join(topics, `","`) + `"]}`)})
	d := deployment(t, "", "--rocketmq", startBroker(t, devbroker.Options{Intercept: func(request *protocol.Frame) *protocol.Frame {
		if request.Code == protocol.RequestRoute {
			lookups.Add(1)
		}
		return list(request)
	}}))
	d.Node = fakeNode(t, stats, func(http.ResponseWriter, *http.Request) { listings.Add(1) })

	findings := Examine(t.Context(), d)

	assert.LessOrEqual(t, lookups.Load(), int64(1+destination.MaxLookups))
	assert.EqualValues(t, maxSampledTopics, listings.Load())
	expect(t, of("routes", findings), said{health.NotChecked, "", "only 1000 topics are looked up"})
	require.Len(t, of("overdue", findings), maxFindings+1)
	expect(t, of("overdue", findings)[maxFindings:], said{health.Warning, "", "and 9990 more"})
}

func TestRedissClockIsComparedWithThisMachines(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.server.SetTime(time.Now().Add(-3 * time.Hour))
	expect(t, of("clocks", Examine(t.Context(), deployment(t, "", ns.flag))), said{health.Warning, "", "behind this machine's"})
}

//go:build integration

package gateway_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

var (
	adminLogin = remoting.Credentials{AccessKey: servers.AccessKey, SecretKey: servers.SecretKey}
	// shopLogin may publish to every topic of these tests but payroll and unmade.
	shopLogin = remoting.Credentials{AccessKey: "shop-producer", SecretKey: servers.SecretKey}
)

// whitelistedKey is an account of RocketMQ 4 that has the gateway's address on its whitelist.
const whitelistedKey = "whitelisted"

// secured is a cluster with ACL and TLS, behind a gateway with TLS whose login is the administrator's.
type secured struct {
	version      servers.Version
	certificates *servers.Certificates
	cluster      *servers.Cluster
	redis        string
	node         *servers.Node
	api          *client.Client
	// conn is one connection to the gateway's port for the broker. It comes from 127.0.0.7.
	conn *remoting.Client
}

func TestTheGatewayIsNoWayRoundTheBrokersACL(t *testing.T) {
	t.Parallel()
	for _, version := range []servers.Version{servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := startSecured(t, version)
			t.Run("a send needs the right key and the right to its topic", s.checkSends)
			t.Run("so do a recall and a cancel", s.checkCancels)
			t.Run("a topic is created only where a real send would create it", s.checkTopics)
			t.Run("a Java client with TLS", s.checkJava)
			t.Run("a Go client, when delayd has few rights", s.checkGoWithFewRights)
			t.Run("delayd refuses to start with no secret", func(t *testing.T) {
				assert.ErrorContains(t, s.newNode(t, remoting.Credentials{}).TryStart(t), "--rocketmq-access-key")
			})
			if version == servers.V4 {
				t.Run("a whitelist is no way in", s.checkWhitelists)
			} else {
				t.Run("the broker sees the client's address", s.checkSourceAddress)
				t.Run("a user who is disabled is soon refused", s.checkDisabling)
			}
			assert.NotContains(t, s.node.Log(), servers.SecretKey)
		})
	}
}

func startSecured(t *testing.T, version servers.Version) *secured {
	s := &secured{version: version, certificates: servers.NewCertificates(t), redis: servers.Redis(t).URL}
	s.cluster = servers.NewSecuredCluster(t, version, s.certificates, "autoCreateTopicEnable=true")
	if version == servers.V4 {
		const updateAccount = 50
		s.cluster.Brokers[0].Call(t, &protocol.Frame{Code: updateAccount, Fields: protocol.Fields{
			"accessKey": whitelistedKey, "secretKey": servers.SecretKey, "admin": "false", "whiteRemoteAddress": "127.0.0.1",
		}})
	}
	s.cluster.AddUser(t, shopLogin.AccessKey, servers.Rights{Topics: map[string]string{
		"orders": "Pub", "java": "Pub", "go": "Pub", "made": "Pub", "frozen": "Pub",
	}})
	for _, topic := range []string{"orders", "java", "go", "payroll"} {
		s.cluster.CreateTopic(t, topic, 1)
	}

	s.node = s.newNode(t, adminLogin, "--tls-cert", s.certificates.Cert, "--tls-key", s.certificates.Key)
	s.node.Start(t)
	s.node.URL = "https://" + s.node.Addr
	s.api = s.node.NewClient(t, client.WithTLS(s.cluster.TLS()))
	s.conn = s.connect(t)
	return s
}

func (s *secured) newNode(t *testing.T, login remoting.Credentials, flags ...string) *servers.Node {
	flags = append(flags, "--redis", s.redis, "--rocketmq", s.cluster.NameServer, "--rocketmq-tls=verify", "--rocketmq-ca", s.certificates.CA)
	if login.AccessKey != "" {
		flags = append(flags, "--rocketmq-access-key", login.AccessKey, "--rocketmq-secret-key", login.SecretKey)
	}
	return servers.NewGateway(t, flags...)
}

func (s *secured) connect(t *testing.T) *remoting.Client {
	dialer := remoting.Dialer{Dial: func(ctx context.Context, addr string) (net.Conn, error) {
		from := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 7)}}
		return (&tls.Dialer{NetDialer: from, Config: s.cluster.TLS()}).DialContext(ctx, "tcp", addr)
	}}
	nameServer, err := dialer.NewNameServers([]string{s.node.Gateway})
	require.NoError(t, err)
	defer nameServer.Close()
	var route []protocol.Broker
	servers.WaitFor(t, "a route through the gateway", func() bool {
		route, err = nameServer.Route(t.Context(), "orders")
		return err == nil
	})
	conn := dialer.NewClient(route[0].Master)
	t.Cleanup(conn.Close)
	return conn
}

// call makes a request through the gateway. Like a client, it tries again when it is told to.
func (s *secured) call(t *testing.T, login remoting.Credentials, request *protocol.Frame) (response *protocol.Frame) {
	t.Helper()
	servers.WaitFor(t, "a final answer", func() bool {
		var err error
		response, err = s.conn.Call(t.Context(), login.Sign(request))
		require.NoError(t, err)
		return response.Code != protocol.CodeNotAvailable
	})
	return response
}

// callBroker makes a request of the broker itself.
func (s *secured) callBroker(t *testing.T, login remoting.Credentials, request *protocol.Frame) *protocol.Frame {
	t.Helper()
	direct := remoting.Dialer{TLS: s.cluster.TLS()}.NewClient(s.cluster.Brokers[0].Addr())
	defer direct.Close()
	response, err := direct.Call(t.Context(), login.Sign(request))
	require.NoError(t, err)
	return response
}

// sendWith returns a send whose properties are given as names and values in turn.
func sendWith(topic string, properties ...string) *protocol.Frame {
	text := protocol.AppendProperty(nil, protocol.PropertyUniqueKey, rand.Text())
	for i := 0; i < len(properties); i += 2 {
		text = protocol.AppendProperty(text, properties[i], properties[i+1])
	}
	return protocol.Send{Group: "shop", Topic: topic, DefaultQueues: 3, Properties: protocol.Properties(text), Body: []byte("hello")}.Frame()
}

func requireCode(t *testing.T, code int, response *protocol.Frame) {
	t.Helper()
	require.Equal(t, code, response.Code, response.Remark)
}

// stored returns how many messages the broker has on a topic of one queue.
func (s *secured) stored(t *testing.T, topic string) int64 {
	request := &protocol.Frame{Code: protocol.RequestMaxOffset, Fields: protocol.Fields{"topic": topic, "queueId": "0"}}
	return s.cluster.Brokers[0].Call(t, request).Fields.Number("offset")
}

func (s *secured) awaitStored(t *testing.T, topic string, count int64) {
	t.Helper()
	servers.WaitFor(t, "delivery to "+topic, func() bool { return s.stored(t, topic) >= count })
	assert.Equal(t, count, s.stored(t, topic))
}

func (s *secured) state(t *testing.T, id string) message.State {
	t.Helper()
	status, err := s.api.Get(t.Context(), message.ByID(id))
	require.NoError(t, err)
	return status.State
}

func (s *secured) assertUnknown(t *testing.T, ids ...string) {
	t.Helper()
	for _, id := range ids {
		_, err := s.api.Get(t.Context(), message.ByID(id))
		assert.ErrorIs(t, err, message.ErrNotFound, id)
	}
}

func (s *secured) checkSends(t *testing.T) {
	requireCode(t, protocol.CodeSuccess, s.call(t, shopLogin, sendWith("orders", "DELAYD_DELAY", "1ms")))
	for id, c := range map[string]struct {
		login remoting.Credentials
		topic string
	}{
		"wrong-key":    {remoting.Credentials{AccessKey: shopLogin.AccessKey, SecretKey: "a-wrong-secret"}, "orders"},
		"unknown-key":  {remoting.Credentials{AccessKey: "a-stranger", SecretKey: servers.SecretKey}, "orders"},
		"no-key":       {remoting.Credentials{}, "orders"},
		"forbidden":    {shopLogin, "payroll"},
		"system-topic": {adminLogin, "SCHEDULE_TOPIC_XXXX"},
	} {
		requireCode(t, protocol.CodeNoPermission, s.callBroker(t, c.login, sendWith(c.topic)))
		requireCode(t, protocol.CodeNoPermission, s.call(t, c.login, sendWith(c.topic)))
		requireCode(t, protocol.CodeNoPermission, s.call(t, c.login, sendWith(c.topic, "DELAYD_ID", id, "DELAYD_DELAY", "1ms")))
		s.assertUnknown(t, id)
	}
	redirected := sendWith("orders", "DELAYD_TOPIC", "payroll", "DELAYD_ID", "redirected", "DELAYD_DELAY", "1ms")
	requireCode(t, protocol.CodeIllegalMessage, s.call(t, shopLogin, redirected))
	s.assertUnknown(t, "redirected")

	// Whatever had been parked would arrive before this one, which has the same queue.
	requireCode(t, protocol.CodeSuccess, s.call(t, shopLogin, sendWith("orders", "DELAYD_DELAY", "1ms")))
	s.awaitStored(t, "orders", 2)
	assert.Zero(t, s.stored(t, "payroll"))
}

func (s *secured) checkCancels(t *testing.T) {
	sent := s.call(t, adminLogin, sendWith("payroll", "DELAYD_ID", "salary", "DELAYD_DELAY", "1h"))
	requireCode(t, protocol.CodeSuccess, sent)
	recall := protocol.Recall{Group: "shop", Topic: "payroll", Broker: "broker-a", Handle: sent.Fields["recallHandle"]}
	before := s.state(t, "salary")

	for _, login := range []remoting.Credentials{shopLogin, {AccessKey: adminLogin.AccessKey, SecretKey: "a-wrong-secret"}, {}} {
		requireCode(t, protocol.CodeNoPermission, s.call(t, login, recall.Frame()))
		for _, property := range []string{"DELAYD_CANCEL", "DELAYD_REPLACE", "DELAYD_RESCHEDULE"} {
			requireCode(t, protocol.CodeNoPermission, s.call(t, login, sendWith("payroll", property, "salary", "DELAYD_DELAY", "1ms")))
		}
	}
	// The right to one topic doesn't reach another's messages.
	byOwnTopic := recall
	byOwnTopic.Topic = "orders"
	assert.NotZero(t, s.call(t, shopLogin, byOwnTopic.Frame()).Code)
	assert.NotZero(t, s.call(t, shopLogin, sendWith("orders", "DELAYD_CANCEL", "salary")).Code)
	require.Equal(t, before, s.state(t, "salary"))

	requireCode(t, protocol.CodeSuccess, s.call(t, adminLogin, recall.Frame()))
	assert.Equal(t, message.Cancelled, s.state(t, "salary"))
	assert.Zero(t, s.stored(t, "payroll"))
}

func (s *secured) checkTopics(t *testing.T) {
	requireCode(t, protocol.CodeNoPermission, s.call(t, shopLogin, sendWith("unmade", "DELAYD_DELAY", "1h")))
	assert.NotZero(t, s.call(t, adminLogin, sendWith("unmade", "DELAYD_CANCEL", "nothing")).Code)
	requireCode(t, protocol.CodeSuccess, s.call(t, shopLogin, sendWith("made", "DELAYD_DELAY", "1h")))
	s.cluster.AwaitRoute(t, "made", 3)
	const listTopics = 21
	assert.NotContains(t, string(s.cluster.Brokers[0].Call(t, &protocol.Frame{Code: listTopics}).Body), "unmade")

	const readOnly = "4"
	s.cluster.Brokers[0].Call(t, &protocol.Frame{Code: protocol.RequestCreateTopic, Fields: protocol.Fields{
		"topic": "frozen", "readQueueNums": "1", "writeQueueNums": "1", "perm": readOnly,
		"defaultTopic": protocol.TemplateTopic, "topicFilterType": "SINGLE_TAG", "order": "false",
	}})
	s.cluster.AwaitRoute(t, "frozen", 0)
	servers.WaitFor(t, "the refusal of a read-only topic", func() bool {
		return s.call(t, shopLogin, sendWith("frozen", "DELAYD_DELAY", "1h")).Code == protocol.CodeNoPermission
	})
}

func (s *secured) checkJava(t *testing.T) {
	output := s.version.Jars().Run(t, "testdata/Secured.java", s.node.Gateway, s.certificates.CA, shopLogin.AccessKey, shopLogin.SecretKey)
	lines := []string{"plain: SEND_OK", "delayed: SEND_OK", "wrong key: CODE: 16 .*signature failed", "forbidden: CODE: 16 .*permission.*payroll"}
	if s.version != servers.V4 {
		lines = append(lines, "wrong recall: CODE: 16 .*signature failed", "recall: true")
		assert.Equal(t, message.Cancelled, s.state(t, "java-recalled"))
	}
	for _, line := range lines {
		require.Regexp(t, "(?m)^"+line, output)
	}
	s.assertUnknown(t, "java-wrong-key", "java-forbidden")
	s.awaitStored(t, "java", 2)
}

// checkGoWithFewRights runs a node as the shop's user, to whom RocketMQ 5 shows no secrets. It has no
// TLS, since the Go client can only switch that on for its whole process.
func (s *secured) checkGoWithFewRights(t *testing.T) {
	config := filepath.Join(t.TempDir(), "delayd.yaml")
	users := fmt.Appendf(nil, "gateway-users:\n  - {access-key: %s, secret-key: %s}\n", adminLogin.AccessKey, adminLogin.SecretKey)
	require.NoError(t, os.WriteFile(config, users, 0o600))
	node := s.newNode(t, shopLogin, "--config", config, "--namespace=few-rights")
	node.Start(t)

	send := func(secret, topic string) error {
		name := rand.Text()
		p, err := rocketmq.NewProducer(producer.WithNameServer([]string{node.Gateway}), producer.WithGroupName(name), producer.WithInstanceName(name),
			producer.WithCredentials(primitive.Credentials{AccessKey: adminLogin.AccessKey, SecretKey: secret}))
		require.NoError(t, err)
		require.NoError(t, p.Start())
		defer func() { assert.NoError(t, p.Shutdown()) }()
		m := primitive.NewMessage(topic, []byte("hello")).WithTag("订单 <7> 😀")
		m.WithProperty("DELAYD_ID", "go-1") // A try that timed out, and the next, make one message.
		m.WithProperty("DELAYD_DELAY", "1ms")
		_, err = p.SendSync(t.Context(), m)
		return err
	}
	servers.WaitFor(t, "a send", func() bool { return send(adminLogin.SecretKey, "go") == nil })
	require.ErrorContains(t, send("a-wrong-secret", "go"), "signature failed")
	require.ErrorContains(t, send(adminLogin.SecretKey, "payroll"), "let it publish to payroll")
	s.awaitStored(t, "go", 1)
}

func (s *secured) checkSourceAddress(t *testing.T) {
	assert.Contains(t, s.call(t, shopLogin, sendWith("payroll")).Remark, "from 127.0.0.7")
	assert.Contains(t, s.call(t, shopLogin, sendWith("payroll", "DELAYD_DELAY", "1h")).Remark, "from 127.0.0.7")
}

func (s *secured) checkDisabling(t *testing.T) {
	requireCode(t, protocol.CodeSuccess, s.call(t, shopLogin, sendWith("orders", "DELAYD_DELAY", "1h")))
	const updateUser = 3002
	s.cluster.Brokers[0].Call(t, &protocol.Frame{
		Code: updateUser, Fields: protocol.Fields{"username": shopLogin.AccessKey}, Body: []byte(`{"userStatus":"disable"}`),
	})
	servers.WaitFor(t, "the refusal", func() bool {
		return s.call(t, shopLogin, sendWith("orders", "DELAYD_DELAY", "1h")).Code == protocol.CodeNoPermission
	})
}

func (s *secured) checkWhitelists(t *testing.T) {
	// From the gateway's address, the broker takes anything in this account's name.
	impostor := remoting.Credentials{AccessKey: whitelistedKey, SecretKey: "a-wrong-secret"}
	requireCode(t, protocol.CodeSuccess, s.callBroker(t, impostor, sendWith("orders")))
	response, err := s.conn.Call(t.Context(), impostor.Sign(sendWith("payroll")))
	assert.True(t, err != nil || response.Code != protocol.CodeSuccess, "the send was taken")
	assert.Contains(t, s.node.Log(), "whiteRemoteAddress")

	const updateWhitelist = 53
	s.cluster.Brokers[0].Call(t, &protocol.Frame{Code: updateWhitelist, Fields: protocol.Fields{"globalWhiteAddrs": "127.0.0.1"}})
	servers.WaitFor(t, "the broker to read its whitelist", func() bool {
		return s.callBroker(t, remoting.Credentials{}, protocol.Probe()).Code == protocol.CodeSuccess
	})
	require.ErrorContains(t, s.newNode(t, adminLogin).TryStart(t), "globalWhiteRemoteAddresses")
	assert.Zero(t, s.stored(t, "payroll"))
}

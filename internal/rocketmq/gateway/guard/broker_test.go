package guard_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const gatewayAddr = "10.0.0.1"

var (
	delayd = remoting.Credentials{AccessKey: "delayd-user", SecretKey: "delayd's secret"}
	shop   = remoting.Credentials{AccessKey: "shop", SecretKey: "the shop's secret"}
	peer   = guard.Peer{Client: netip.MustParseAddrPort("10.0.0.7:4000"), Broker: "broker-a", BrokerAddr: "broker-a:10911"}
)

// broker is a name server and a broker in memory, whose ACL answers in a real one's words.
// integration/gateway/acl_test.go has the same cases on real ones.
type broker struct {
	mu sync.Mutex
	// release is 4, which hangs up on a PROXY line and has ACL 1.0, or 5.
	release int
	acl     bool
	users   map[string]*user
	// whitelist is the address from which ACL 1.0 takes anything.
	whitelist string
	// topics says whether each is writable.
	topics                      map[string]bool
	createsTopics               bool
	hidesUsers, hidesSettings   bool
	settings                    string
	down, frozen, cutsProxyLine bool
	// sendsGet, if set, answers every send that the ACL allows.
	sendsGet *protocol.Frame

	requests []*protocol.Frame
}

type user struct {
	secret string
	topics []string
	// from, if set, is the only address at which the user has rights.
	from      string
	whitelist string
	disabled  bool
}

// withBroker runs a test on a fake clock, beside a broker of this release that has an ACL.
func withBroker(t *testing.T, release int, test func(*testing.T, *broker)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &broker{
			release: release, acl: true,
			topics:   map[string]bool{"orders": true, "payroll": true},
			settings: "messageDelayLevel=2s 1d\nmaxMessageSize=1000\n",
			users: map[string]*user{
				delayd.AccessKey: {secret: delayd.SecretKey, topics: []string{"orders", "payroll", "new"}},
				shop.AccessKey:   {secret: shop.SecretKey, topics: []string{"orders", "new"}},
			},
		})
	})
}

// withEachRelease is [withBroker] for RocketMQ 4 and 5.
func withEachRelease(t *testing.T, test func(*testing.T, *broker)) {
	for _, release := range []int{4, 5} {
		t.Run(fmt.Sprint("RocketMQ ", release), func(t *testing.T) { withBroker(t, release, test) })
	}
}

func (b *broker) guard(t *testing.T, changes ...func(*guard.Options)) *guard.Guard {
	options := guard.Options{NameServers: []string{"names:9876"}, Dialer: remoting.Dialer{Credentials: delayd, Dial: b.dial}}
	for _, change := range changes {
		change(&options)
	}
	g, err := guard.New(options)
	require.NoError(t, err)
	t.Cleanup(g.Close)
	return g
}

// change edits the broker once the questions in progress have ended.
func (b *broker) change(edit func()) {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
}

// count returns how many requests with this code have come.
func (b *broker) count(code int) (n int) {
	b.change(func() {
		for _, request := range b.requests {
			if request.Code == code {
				n++
			}
		}
	})
	return n
}

func (b *broker) dial(context.Context, string) (net.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down {
		return nil, errors.New("connection refused")
	}
	near, far := net.Pipe()
	go b.serve(far, b.release == 4 || b.cutsProxyLine)
	return near, nil
}

func (b *broker) serve(conn net.Conn, cutsProxyLine bool) {
	defer conn.Close()
	reader, source := bufio.NewReader(conn), gatewayAddr
	if start, _ := reader.Peek(1); string(start) == "P" {
		line, _ := reader.ReadString('\n')
		if cutsProxyLine {
			return
		}
		source = strings.Fields(line)[2]
	}
	for {
		request, err := protocol.ReadFrame(reader)
		if err != nil {
			return
		}
		b.mu.Lock()
		b.requests = append(b.requests, request)
		response, down, frozen := *b.answer(request, source), b.down, b.frozen
		b.mu.Unlock()
		response.Opaque, response.Flag = request.Opaque, protocol.FlagResponse
		if down || !frozen && response.Write(conn) != nil {
			return
		}
	}
}

func (b *broker) answer(request *protocol.Frame, source string) *protocol.Frame {
	listing := protocol.Broker{Name: peer.Broker, Master: peer.BrokerAddr, ReadQueues: 4}
	switch request.Code {
	case protocol.RequestBrokers:
		return &protocol.Frame{Body: protocol.EncodeJSON(protocol.NewBrokerList(listing))}
	case protocol.RequestRoute:
		if b.topics[request.Fields["topic"]] {
			listing.WriteQueues = 4
		}
		return &protocol.Frame{Body: protocol.EncodeRoute(listing)}
	}
	if remark := b.deny(request, source); remark != "" && b.release == 4 {
		return &protocol.Frame{Code: protocol.CodeSystemError, Remark: "org.apache.rocketmq.acl.common.AclException: " + remark}
	} else if remark != "" {
		return &protocol.Frame{Code: protocol.CodeNoPermission, Remark: remark}
	}

	switch code := request.Code; {
	case code == protocol.RequestBrokerConfig && b.release == 4:
		return &protocol.Frame{Body: fmt.Appendf(nil, "%saclEnable=%t\n", b.settings, b.acl)}
	case code == protocol.RequestBrokerConfig:
		return &protocol.Frame{Body: []byte(b.settings + "timerWheelEnable=true\n")}
	case code == 54 && b.release == 4 && !b.hidesUsers:
		return &protocol.Frame{Body: []byte(`{"plainAccessConfigs":` + b.listUsers(`{"accessKey":%q,"secretKey":%q}`) + "}")}
	case code == 3005 && b.release == 5 && !b.hidesUsers:
		return &protocol.Frame{Body: []byte(b.listUsers(`{"username":%q,"password":%q}`))}
	case code == protocol.RequestSend:
		return b.send(request)
	case code == protocol.Probe().Code:
		return &protocol.Frame{}
	}
	return &protocol.Frame{Code: protocol.CodeUnsupported}
}

// deny returns the ACL's reason to refuse the request, if it has one.
func (b *broker) deny(request *protocol.Frame, source string) string {
	key, topic := request.Fields["AccessKey"], request.Fields["topic"]
	switch u := b.users[key]; {
	case !b.acl || source == b.whitelist:
		return ""
	case key == "":
		return map[int]string{4: "No accessKey is configured", 5: "username cannot be null."}[b.release]
	case u == nil:
		return map[int]string{4: "No acl config for " + key, 5: "User:" + key + " is not found."}[b.release]
	case source == u.whitelist:
		return ""
	case u.disabled:
		return "User:" + key + " is disabled."
	case !remoting.SignedWith(request, u.secret):
		return "check signature failed."
	case request.Code == protocol.RequestBrokerConfig && b.hidesSettings:
		return "User:" + key + " has no permission to access Cluster:DefaultCluster"
	case topic != "" && (!slices.Contains(u.topics, topic) || u.from != "" && u.from != source):
		return fmt.Sprintf("User:%s has no permission to access Topic:%s from %s", key, topic, source)
	}
	return ""
}

func (b *broker) listUsers(format string) string {
	var users []string
	for key, u := range b.users {
		users = append(users, fmt.Sprintf(format, key, u.secret))
	}
	return "[" + strings.Join(users, ",") + "]"
}

func (b *broker) send(request *protocol.Frame) *protocol.Frame {
	if b.sendsGet != nil {
		return b.sendsGet
	}
	send := protocol.DecodeSend(request)
	if _, exists := b.topics[send.Topic]; !exists {
		if !b.createsTopics || request.Fields["defaultTopic"] != protocol.TemplateTopic {
			return &protocol.Frame{Code: protocol.CodeNoTopic, Remark: "topic[" + send.Topic + "] not exist"}
		}
		b.topics[send.Topic] = send.DefaultQueues > 0
	}
	if send.QueueID < 4 {
		return &protocol.Frame{}
	}
	code := map[int]int{4: protocol.CodeSystemError, 5: protocol.CodeBadParameter}[b.release]
	return &protocol.Frame{Code: code, Remark: fmt.Sprintf("request queueId[%d] is illegal, TopicConfig", send.QueueID)}
}

func send(login remoting.Credentials, topic string) *protocol.Frame {
	return login.Sign(protocol.Send{Group: "producers", Topic: topic, DefaultQueues: 4, Body: []byte("order 7")}.Frame())
}

// check returns the guard's answer to a send, in which the code 0 means that it is allowed.
func check(t *testing.T, g *guard.Guard, login remoting.Credentials, topic string) protocol.Frame {
	if refusal := g.Check(t.Context(), peer, send(login, topic), topic); refusal != nil {
		require.NotZero(t, refusal.Code)
		return *refusal
	}
	return protocol.Frame{}
}

func requireRefusal(t *testing.T, answer protocol.Frame, code int, words string) {
	t.Helper()
	require.Equal(t, code, answer.Code, answer.Remark)
	require.Contains(t, answer.Remark, words)
}

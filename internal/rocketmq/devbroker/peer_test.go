package devbroker

import (
	"fmt"
	"io"
	"maps"
	"net"
	"sync"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// pipes is a listener in memory, so that a broker can run on synctest's clock.
type pipes struct {
	t        *testing.T
	accepted chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func servePipes(t *testing.T, options Options) (*Broker, *pipes) {
	t.Helper()
	b, listener := New(options), &pipes{t: t, accepted: make(chan net.Conn), closed: make(chan struct{})}
	serveOn(t, b, listener)
	return b, listener
}

func (l *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipes) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (l *pipes) dial() *peer {
	ours, theirs := net.Pipe()
	l.accepted <- theirs
	return &peer{t: l.t, conn: ours}
}

// A peer speaks frames to a broker, for what the real client can't be made to ask.
type peer struct {
	t       *testing.T
	conn    net.Conn
	notices int // how many requests the broker has made of it
}

func dial(t *testing.T, address string) *peer {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &peer{t: t, conn: conn}
}

func (p *peer) ask(code int, arguments fields, body string) {
	p.t.Helper()
	request := &frame{Code: code, Fields: arguments}
	if body != "" {
		request.Body = []byte(body)
	}
	require.NoError(p.t, request.Write(p.conn))
}

func (p *peer) answer() *frame {
	p.t.Helper()
	for {
		f, err := protocol.ReadFrame(p.conn)
		require.NoError(p.t, err)
		if f.Flag&protocol.FlagResponse != 0 {
			return f
		}
		p.notices++
	}
}

func (p *peer) call(code int, arguments fields, body string) *frame {
	p.t.Helper()
	p.ask(code, arguments, body)
	return p.answer()
}

// must is a call that has to succeed.
func (p *peer) must(code int, arguments fields, body string) *frame {
	p.t.Helper()
	response := p.call(code, arguments, body)
	require.Equal(p.t, protocol.CodeSuccess, response.Code, response.Remark)
	return response
}

// join makes the peer a member of the group, which reads "orders" through the filter.
func (p *peer) join(group, client, filter string) *frame {
	p.t.Helper()
	return p.call(protocol.RequestHeartbeat, nil, fmt.Sprintf(
		`{"clientID":%q,"consumerDataSet":[{"groupName":%q,"subscriptionDataSet":[{"topic":"orders","subString":%q}]}]}`,
		client, group, filter))
}

func (p *peer) requireCut() {
	p.t.Helper()
	_, err := protocol.ReadFrame(p.conn)
	require.ErrorIs(p.t, err, io.EOF)
}

// inOrders adds the fields that name queue 0 of "orders", as the group "billing" reads it.
func inOrders(more fields) fields {
	all := fields{"topic": "orders", "queueId": "0", "consumerGroup": "billing"}
	maps.Copy(all, more)
	return all
}

// longPoll is the fields of a pull that may wait 20 s.
func longPoll(offset int) fields {
	return inOrders(fields{
		"queueOffset": protocol.Decimal(offset), "maxMsgNums": "1000",
		"sysFlag": protocol.Decimal(protocol.PullMayWait), "suspendTimeoutMillis": "20000",
	})
}

// pulled decodes an answer to a pull as the real client does.
func pulled(response *frame) []string {
	var all []string
	for _, m := range primitive.DecodeMessage(response.Body) {
		all = append(all, string(m.Body))
	}
	return all
}

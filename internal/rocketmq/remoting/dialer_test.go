package remoting_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

func TestTheServersOwnRequestsAreAnsweredAndALostConnectionIsReported(t *testing.T) {
	s, lost := listen(t), make(chan struct{})
	client := remoting.Dialer{
		Answer: func(request *protocol.Frame) *protocol.Frame { return &protocol.Frame{Code: request.Code + 1} },
		Lost:   func() { close(lost) },
	}.NewClient(s.listener.Addr().String())
	defer client.Close()
	start(t.Context(), client, &protocol.Frame{})
	conn := s.accept()
	s.read(conn)

	require.NoError(t, (&protocol.Frame{Code: 10, Opaque: 7, Flag: protocol.FlagOneWay}).Write(conn))
	require.NoError(t, (&protocol.Frame{Code: 20, Opaque: 8}).Write(conn))
	answer := s.read(conn)
	assert.Equal(t, []int{21, 8, protocol.FlagResponse}, []int{answer.Code, int(answer.Opaque), answer.Flag})
	require.NoError(t, conn.Close())
	<-lost
}

func TestKeysThatAreNumbersOrObjectsAreQuoted(t *testing.T) {
	assert.JSONEq(t, `{"a": {"0": "{1}:"}, "b": {"{\"id\":1,\"t\":\"x\"}": {"n": 2}}}`,
		string(protocol.QuoteKeys([]byte(`{"a":{0:"{1}:"},"b":{{"id":1,"t":"x"}:{"n":2}}}`))))
}

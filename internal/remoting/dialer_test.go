package remoting_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/remoting"
)

func TestTheServersOwnRequestsAreAnsweredAndALostConnectionIsReported(t *testing.T) {
	s, lost := listen(t), make(chan struct{})
	client := remoting.Dialer{
		Answer: func(request *remoting.Frame) *remoting.Frame { return &remoting.Frame{Code: request.Code + 1} },
		Lost:   func() { close(lost) },
	}.NewClient(s.listener.Addr().String())
	defer client.Close()
	start(t.Context(), client, &remoting.Frame{})
	conn := s.accept()
	s.read(conn)

	require.NoError(t, (&remoting.Frame{Code: 10, Opaque: 7, Flag: remoting.FlagOneWay}).Write(conn))
	require.NoError(t, (&remoting.Frame{Code: 20, Opaque: 8}).Write(conn))
	answer := s.read(conn)
	assert.Equal(t, []int{21, 8, remoting.FlagResponse}, []int{answer.Code, int(answer.Opaque), answer.Flag})
	require.NoError(t, conn.Close())
	<-lost
}

func TestKeysThatAreNumbersOrObjectsAreQuoted(t *testing.T) {
	assert.JSONEq(t, `{"a": {"0": "{1}:"}, "b": {"{\"id\":1,\"t\":\"x\"}": {"n": 2}}}`,
		string(remoting.QuoteKeys([]byte(`{"a":{0:"{1}:"},"b":{{"id":1,"t":"x"}:{"n":2}}}`))))
}

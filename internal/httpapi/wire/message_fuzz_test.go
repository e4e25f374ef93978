package wire_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func FuzzMessageRoundTrip(f *testing.F) {
	f.Add([]byte(`{"id":1970670598291982290,"x":1.0}`), "订单 7", "a\"b\\", "line\nbreak", int64(90*time.Second), int64(1))
	f.Add([]byte("\xff\x00\xed\xa0\x80"), "50%", "\u2028", "\ufeff", int64(message.MaxDelay), int64(0))
	f.Fuzz(func(t *testing.T, body []byte, id, orderKey, property string, delay, ttl int64) {
		m := message.Message{
			ID: id, Topic: "t", OrderKey: orderKey, Properties: map[string]string{property: property},
			Body: body, Due: message.After(time.Duration(delay)), TTL: time.Duration(ttl),
		}
		if m.Validate() != nil {
			return
		}
		got, err := decodeMessage(wire.AppendMessage(nil, &m))
		require.NoError(t, err)
		require.Equal(t, string(body), string(got.Body))
		got.Body = body // An empty one may be nil.
		require.Equal(t, m, got)
	})
}

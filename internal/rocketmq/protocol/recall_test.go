package protocol

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARecallHandleIsWrittenAsABrokerWritesIt(t *testing.T) {
	encode := func(text string) string { return base64.URLEncoding.EncodeToString([]byte(text)) }
	for text, want := range map[string]RecallHandle{
		"v1 orders broker-a 1800000000000 KEY":  {Topic: "orders", Broker: "broker-a", DueMs: "1800000000000", UniqueKey: "KEY"},
		"v1 orders broker-a 1 KEY more ~ words": {Topic: "orders", Broker: "broker-a", DueMs: "1", UniqueKey: "KEY", Extra: "more ~ words"},
	} {
		assert.Equal(t, encode(text), want.Encode())
		for _, encoded := range []string{encode(text), strings.TrimRight(encode(text), "=")} {
			got, ok := DecodeRecallHandle(encoded)
			assert.True(t, ok, text)
			assert.Equal(t, want, got)
		}
	}
	assert.Equal(t, encode("v1 t b 1 a_key"), RecallHandle{Topic: "t", Broker: "b", DueMs: "1", UniqueKey: "a key"}.Encode())
	for _, encoded := range []string{"", encode("v1 t b 1 KEY") + "?", encode("v1 t b 1"), encode("v2 t b 1 KEY")} {
		_, ok := DecodeRecallHandle(encoded)
		assert.False(t, ok, encoded)
	}
}

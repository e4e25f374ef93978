package wire_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func decodeMessage(data []byte) (message.Message, error) {
	submission, err := wire.DecodeSubmission(data)
	return submission.Message, err
}

func decodeFields(fields string) (message.Message, error) {
	return decodeMessage([]byte("{" + fields + "}"))
}

func TestEveryFieldIsRead(t *testing.T) {
	m, err := decodeFields(`"topic":"orders","body":"hi","delay":"90s","\u0069d":"o1","order_key":"u7",
		"tag":"paid","keys":["a","b"],"properties":{"p":"1","q":"\n"},"room":"east","ttl":"1d"`)
	require.NoError(t, err)
	assert.Equal(t, message.Message{
		Topic: "orders", Body: []byte("hi"), Due: message.After(90 * time.Second), ID: "o1", OrderKey: "u7", Tag: "paid",
		Keys: []string{"a", "b"}, Properties: map[string]string{"p": "1", "q": "\n"}, Room: "east", TTL: 24 * time.Hour,
	}, m)
}

func TestNullMeansAbsent(t *testing.T) {
	m, err := wire.DecodeSubmission([]byte(`{"body":"x","body_base64":null,"delay":null,"delay_ms":5,
		"at":null,"id":null,"order_key":null,"keys":null,"properties":null,"ttl":null}`))
	require.NoError(t, err)
	assert.Equal(t, message.Message{Body: []byte("x"), Due: message.After(5 * time.Millisecond)}, m.Message)
	assert.False(t, m.HasOrderKey)
}

func TestAStringBodyGivesItsBytes(t *testing.T) {
	for text, want := range map[string]string{
		`""`: "", `"订单"`: "订单", `"a\n\"\\\/\u0000"`: "a\n\"\\/\x00", `"\ud83d\ude00"`: "😀", `"\ufffd"`: "\ufffd", `"{\"a\":1}"`: `{"a":1}`,
	} {
		m, err := decodeFields(`"body":` + text)
		require.NoError(t, err)
		assert.Equal(t, want, string(m.Body))
	}
}

func TestAnyOtherBodyIsKeptAsWritten(t *testing.T) {
	for _, text := range []string{
		`{"id":1970670598291982290,"x":1.0,"e":[]}`, "{ \"b\" : 1,\r\n\t\"a\":\"\\u00e9<\" }",
		`{"a":1,"a":2}`, `["\ud800"]`, `1e400`, `-0.0`, `true`, `null`,
	} {
		m, err := decodeFields(`"body": ` + text + ` ,"topic":"t"`)
		require.NoError(t, err)
		assert.Equal(t, text, string(m.Body))
	}
}

func TestADecodedMessageSharesNoMemoryWithItsInput(t *testing.T) {
	for _, text := range []string{`{"body":"[1]"}`, `{"body":[1]}`} {
		data := []byte(text)
		m, err := decodeMessage(data)
		require.NoError(t, err)
		assert.Equal(t, text, string(data))
		clear(data)
		assert.Equal(t, "[1]", string(m.Body))
	}
}

func TestDueTimesAreExact(t *testing.T) {
	newYear := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for fields, want := range map[string]message.Due{
		`"delay_ms":0`:                message.After(0),
		`"delay_ms":2147483648`:       message.After(1 << 31 * time.Millisecond),
		`"delay_ms":4294967296`:       message.After(1 << 32 * time.Millisecond),
		`"delay_ms":3155760000000`:    message.After(message.MaxDelay),
		`"delay_ms":1.5e3`:            message.After(1500 * time.Millisecond),
		`"delay_ms":1500.01`:          message.After(1501 * time.Millisecond),
		`"at_ms":1798761600001`:       message.At(newYear.Add(time.Millisecond)),
		`"at":"2027-01-01 00:00:00Z"`: message.At(newYear),
	} {
		due, _, err := wire.DecodeDue([]byte("{" + fields + "}"))
		require.NoError(t, err)
		assert.Equal(t, want, due, fields)
	}
}

var refusals = []struct{ fields, field, cause string }{
	{`"delay_ms":9223372036855`, "delay_ms", "100 years"},
	{`"delay_ms":9223372036854775807`, "delay_ms", "100 years"},
	{`"delay_ms":3155760000001`, "delay_ms", "100 years"},
	{`"delay_ms":1e30`, "delay_ms", "100 years"},
	{`"delay_ms":1e999`, "delay_ms", "100 years"},
	{`"delay_ms":-1`, "delay_ms", "negative"},
	{`"delay_ms":-0.5`, "delay_ms", "negative"},
	{`"delay_ms":"5"`, "delay_ms", "number"},
	{`"delay":90`, "delay", "seconds or milliseconds?"},
	{`"delay":"90"`, "delay", "seconds or milliseconds?"},
	{`"delay":""`, "delay", "not a duration"},
	{`"at_ms":1798761600`, "at_ms", "looks like seconds"},
	{`"at_ms":1798761600000000`, "at_ms", "looks like microseconds"},
	{`"at_ms":1798761600000000000`, "at_ms", "nanoseconds"},
	{`"at_ms":0`, "at_ms", "delay_ms"},
	{`"at_ms":99999999999999`, "at_ms", "100 years"},
	{`"at":"2030-01-02T09:00:00"`, "at", "no offset"},
	{`"at":1798761600000`, "at", "at_ms"},
	{`"delay":"1s","at_ms":1798761600000`, "at_ms", "exactly one"},
	{`"ttl":60`, "ttl", "seconds or milliseconds?"},
	{`"ttl":"0s"`, "ttl", "above zero"},
	{`"body":"a","body_base64":"YQ=="`, "body_base64", "one of body and body_base64"},
	{`"body_base64":"YQ==","body":"a"`, "body", "one of body and body_base64"},
	{`"body_base64":"a-_b"`, "body_base64", "standard alphabet"},
	{`"body":"\ud800"`, "body", "surrogate"},
	{`"body":"a\udc00\ud800b"`, "body", "surrogate"},
	{"\"body\":\"\xff\"", "body", "UTF-8"},
	{"\"body\":\"\\n\xff\"", "body", "UTF-8"},
	{"\"body\":[\"\xff\"]", "body", "UTF-8"},
	{`"id":"\ud800"`, "id", "surrogate"},
	{`"id":7`, "id", "string"},
	{`"id":"a","\u0069d":"b"`, "id", "twice"},
	{`"keys":"a"`, "keys", "list"},
	{`"keys":["a",null]`, "keys", "key 2"},
	{`"queue":{"broker":"b"}`, "queue", "needs a broker and an id"},
	{`"queue":{"id":0}`, "queue", "needs a broker and an id"},
	{`"queue":{"broker":"b","id":"3"}`, "queue", "id: it must be a whole number"},
	{`"queue":{"brokr":"b","id":3}`, "queue", "did you mean broker?"},
	{`"queue":3`, "queue", "must be a JSON object"},
	{`"keys":[` + strings.Repeat(`"k",`, message.MaxKeys) + `"k"]`, "keys", "limit of 1000"},
	{`"properties":["a"]`, "properties", "object"},
	{`"properties":{"n":1}`, "properties", `"n"`},
	{`"properties":{"\ud800":"v"}`, "properties", "surrogate"},
	{`"properties":{"n":"1","n":"2"}`, "properties", "twice"},
	{`"dealy":"1s"`, "dealy", "did you mean delay?"},
	{`"orderKey":"k"`, "orderKey", "did you mean order_key?"},
	{`"Topic":"t"`, "Topic", "did you mean topic?"},
	{`"payload":null`, "payload", "topic, body, body_base64"},
	{`"\u001b[2J":1`, `"\x1b[2J"`, "unknown field"},
	{`"":1`, `""`, "unknown field"},
	{`"` + strings.Repeat("x", 1000) + `":1`, strings.Repeat("x", 64), "unknown field"},
}

func TestARefusalNamesTheFieldThatWasWritten(t *testing.T) {
	for _, c := range refusals {
		_, err := decodeFields(c.fields)
		var invalid *message.InvalidError
		require.ErrorAs(t, err, &invalid, c.fields)
		assert.Equal(t, c.field, invalid.Field, c.fields)
		assert.Contains(t, invalid.Detail, c.cause, c.fields)
	}
}

func TestSizesArePinnedOnTheFieldThatWasWritten(t *testing.T) {
	var properties []string
	for i := range message.MaxProperties + 1 {
		properties = append(properties, fmt.Sprintf(`"%d":"v"`, i))
	}
	for field, value := range map[string]string{
		"body_base64": `"` + base64.StdEncoding.EncodeToString(make([]byte, message.MaxBodyBytes+1)) + `"`,
		"properties":  "{" + strings.Join(properties, ",") + "}",
	} {
		_, err := decodeFields(`"` + field + `":` + value)
		problem := wire.ProblemOf(err)
		assert.Equal(t, field, problem.Field)
		assert.Equal(t, wire.CodeTooLarge, problem.Code)
	}
}

func TestWhatIsNotOneJSONObjectIsRefusedWithoutQuotingIt(t *testing.T) {
	for _, text := range []string{
		``, ` `, `null`, `[]`, `"secret"`, `{`, `{"id"`, `{"id":"a",}`, `{"id":"a"]`, `{}{}`, `{} x`, `{}}`, `topic=secret`,
		`{"body":{"secret":tru}}`, `{"unknown":1,`, "{\"body\":\"secret\n\"}", "{\"\xff\":1}", "\xff\xfe{\x00}\x00",
		`{"body":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + `}`,
	} {
		_, err := decodeMessage([]byte(text))
		require.Error(t, err, text)
		assert.Equal(t, wire.CodeInvalidJSON, wire.ProblemOf(err).Code, text)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestARescheduleHasOneTimeFieldAndNoOther(t *testing.T) {
	_, _, err := wire.DecodeDue([]byte(`{}`))
	require.ErrorContains(t, err, "no due time")
	_, _, err = wire.DecodeDue([]byte(`{"delay":"1s","body":"new"}`))
	require.ErrorContains(t, err, "body: unknown field")
}

func TestABadMessageFailsAloneInItsBatch(t *testing.T) {
	for _, c := range refusals {
		batch, err := wire.DecodeBatch([]byte(`{"messages":[{"id":"a"},{` + c.fields + `,"tag":"x"},7,{"id":"b"}]}`))
		require.NoError(t, err, c.fields)
		assert.Equal(t, []message.Message{{ID: "a"}, {ID: "b"}}, batch.Messages)
		results := batch.Results([]message.Result{{}, {Duplicate: true}})
		require.Len(t, results, 4)
		assert.Equal(t, []message.Result{{}, results[1], results[2], {Duplicate: true}}, results)
		require.ErrorContains(t, results[1].Err, c.cause)
		require.ErrorContains(t, results[2].Err, "object")
	}
}

func TestAMalformedBatchIsRefusedWhole(t *testing.T) {
	for text, cause := range map[string]string{
		`{}`: "missing", `[{}]`: `send {"messages"`, `{"messages":null}`: "list", `{"message":[]}`: "did you mean messages?",
		`{"messages":[],"messages":[]}`: "twice", `{"messages":[{}],"topic":"t"}`: "topic: unknown field",
		`{"messages":[{},{"id":}]}`: "byte 22", `{"messages":[{}]`: "malformed", `{"messages":`: "malformed",
		`{"messages":[]}{}`: "more follows", `{,`: "malformed", ``: "no JSON",
	} {
		batch, err := wire.DecodeBatch([]byte(text))
		require.ErrorContains(t, err, cause, text)
		assert.Empty(t, batch.Messages)
	}
}

func TestABatchStopsAtTheMessagePastItsLimit(t *testing.T) {
	full := `{"messages":[{}` + strings.Repeat(",{}", message.MaxBatchMessages-1)
	batch, err := wire.DecodeBatch([]byte(full + "]}"))
	require.NoError(t, err)
	assert.Len(t, batch.Messages, message.MaxBatchMessages)

	_, err = wire.DecodeBatch([]byte(full + ",{ never read"))
	require.ErrorContains(t, err, "limit of 1000")
	assert.Equal(t, wire.CodeTooLarge, wire.ProblemOf(err).Code)
}

func FuzzDecodeMessage(f *testing.F) {
	f.Add(`{"topic":"t","body":{"a":[1]},"delay":"1s","keys":["k"],"properties":{"p":"v"},"ttl":"PT1M"}`)
	for _, c := range refusals {
		f.Add(`{"topic":"t",` + c.fields + `}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := decodeMessage([]byte(text))
		batch, batchErr := wire.DecodeBatch([]byte(`{"messages":[` + strings.TrimPrefix(text, "\ufeff") + `]}`))
		if err != nil {
			require.Less(t, wire.ProblemOf(err).Status, 500)
			return
		}
		require.True(t, json.Valid([]byte(strings.TrimPrefix(text, "\ufeff"))))
		require.NoError(t, batchErr)
		require.Equal(t, []message.Message{m}, batch.Messages)
	})
}

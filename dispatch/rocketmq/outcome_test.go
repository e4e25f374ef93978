package rocketmq

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

// The texts are those of RocketMQ 5.3.3 and 4.9.4.
func TestAFailureMayBeSentUnlessItsAnswerProvesOtherwise(t *testing.T) {
	const unavailable, failed, refused = message.Unavailable, message.Failed, message.Refused
	const maybeSent, notSent, busy = true, false, " busy, start flow control for a while"
	for name, test := range map[string]struct {
		code      int
		remark    string
		verdict   message.Verdict
		maybeSent bool
	}{
		"DLedger 5 has no quorum":    {1, "in-sync replicas not enough", unavailable, maybeSent},
		"DLedger 4 has no quorum":    {1, "[PC_SYNCHRONIZED]broker" + busy, unavailable, maybeSent},
		"DLedger 5 stops in a batch": {2, "[PC_SYNCHRONIZED]broker" + busy, unavailable, maybeSent},
		"DLedger has a new term":     {1, "UNKNOWN_ERROR", unavailable, maybeSent},
		"the store says nothing":     {1, "store putMessage return null", unavailable, maybeSent},
		"a slow disk":                {10, "", unavailable, maybeSent},
		"no slave":                   {11, "", unavailable, maybeSent},
		"a slow slave":               {12, "", unavailable, maybeSent},
		"a proxy times out":          {1, "wait response on the channel <10.0.0.1:10911> timeout, 3000(ms)", unavailable, maybeSent},
		"a proxy is cut off":         {1, "send request to <10.0.0.1:10911> failed", unavailable, maybeSent},
		"an exception":               {1, "java.lang.NullPointerException", failed, maybeSent},
		"an exception with no text":  {1, "", failed, maybeSent},
		"an unknown code":            {99, "", failed, maybeSent},

		"a proxy can't connect":   {1, "connect to 10.0.0.1:10911 failed", unavailable, notSent},
		"no new file":             {1, "create mapped file failed, server is busy or broken.", unavailable, notSent},
		"not yet open":            {1, "broker unable to service, until 2030-01-01 00:00:00,000", unavailable, notSent},
		"a stale queue on 4":      {1, "request queueId[7] is illegal, TopicConfig [topicName=orders]", unavailable, notSent},
		"a stale queue on 5":      {29, "request queueId[7] is illegal, TopicConfig [topicName=orders]", unavailable, notSent},
		"too long in the queue":   {2, "[TIMEOUT_CLEAN_QUEUE]broker" + busy, unavailable, notSent},
		"the queue is cleared":    {2, "[PCBUSY_CLEAN_QUEUE]broker" + busy, unavailable, notSent},
		"turned away at the door": {2, "[REJECTREQUEST]system" + busy, unavailable, notSent},
		"a full queue":            {2, "[OVERLOAD]system" + busy, unavailable, notSent},
		"not a broker":            {3, " request type 310 not supported", unavailable, notSent},
		"a full disk":             {14, "service not available now.", unavailable, notSent},
		"no right":                {16, "User:a has no permission to access Topic:orders", unavailable, notSent},
		"no topic":                {17, "topic[orders] not exist, apply first please!", unavailable, notSent},
		"shutting down":           {1500, "please go away", unavailable, notSent},
		"another broker's queue":  {501, "orders-1 does not exit in request process of current broker a", unavailable, notSent},
		"a proxy's DELAY topic":   {13, "TopicMessageType validate failed, the expected type is DELAY, but actual type is NORMAL", unavailable, notSent},
		"a batch is too large":    {1, "java.lang.RuntimeException: message body size exceeded", failed, notSent},
		"too large for DLedger":   {1, "java.lang.RuntimeException: message size exceeded", failed, notSent},
		"an illegal message":      {13, "the message is illegal", refused, notSent},
	} {
		outcome := outcomeOf("broker-a", &protocol.Frame{Code: test.code, Remark: test.remark}, nil)
		assert.Equal(t, test.verdict, outcome.Verdict, name)
		assert.Equal(t, test.maybeSent, outcome.MaybeSent, name)
		assert.Equal(t, test.verdict == unavailable, outcome.Down, name)
	}
}

func TestARequestWithNoAnswerMayBeSentOnceItIsWritten(t *testing.T) {
	for err, maybeSent := range map[error]bool{
		&remoting.UnsentError{Err: context.DeadlineExceeded}: false, context.DeadlineExceeded: true, io.EOF: true,
	} {
		outcome := outcomeOf("broker-a", nil, err)
		assert.Equal(t, message.Unavailable, outcome.Verdict, err)
		assert.Equal(t, maybeSent, outcome.MaybeSent, err)
		assert.True(t, outcome.Down, err)
	}
}

func TestABrokersRemarkIsCutShort(t *testing.T) {
	outcome := outcomeOf("broker-a", &protocol.Frame{Code: protocol.CodeIllegalMessage, Remark: strings.Repeat("trace\n", 10_000)}, nil)
	assert.Equal(t, message.Refused, outcome.Verdict)
	assert.Less(t, len(outcome.Err.Error()), 2*maxRemarkRunes)
}

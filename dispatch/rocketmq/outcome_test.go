package rocketmq

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/remoting"
	"github.com/delayd/delayd/message"
)

func TestFailuresThatNoMessageCausedAreAnOutage(t *testing.T) {
	for _, test := range []struct {
		remark    string
		err       error
		maybeSent bool
	}{
		{remark: "[PC_SYNCHRONIZED]broker busy, start flow control for a while"},
		{remark: "in-sync replicas not enough"},
		{remark: "create mapped file failed, server is busy or broken"},
		{remark: "request queueId[7] is illegal, TopicConfig [topicName=orders]"},
		{remark: "UNKNOWN_ERROR", maybeSent: true},
		{err: &remoting.UnsentError{Err: context.DeadlineExceeded}},
		{err: context.DeadlineExceeded, maybeSent: true},
		{err: io.EOF, maybeSent: true},
	} {
		outcome := judge("broker-a", &remoting.Frame{Code: remoting.CodeSystemError, Remark: test.remark}, test.err)
		assert.Equal(t, message.Unavailable, outcome.Verdict, test)
		assert.Equal(t, test.maybeSent, outcome.MaybeSent, test)
		assert.True(t, outcome.Down, test)
	}
}

func TestABrokersRemarkIsCutShort(t *testing.T) {
	outcome := judge("broker-a", &remoting.Frame{Code: remoting.CodeIllegalMessage, Remark: strings.Repeat("trace\n", 10_000)}, nil)
	assert.Equal(t, message.Refused, outcome.Verdict)
	assert.Less(t, len(outcome.Err.Error()), 2*maxRemarkRunes)
}

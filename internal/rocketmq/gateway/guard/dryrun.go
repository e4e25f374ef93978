package guard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// impossibleQueue is beyond every topic's queues. A broker checks the queue last: after the login,
// the rights and the topic, which it creates if it would for any send. A negative id wouldn't do,
// since the broker would pick a queue and store the message.
const impossibleQueue = math.MaxInt32

// A refusal is a broker's reason not to take a send. The zero value allows the send.
type refusal struct {
	code   int
	remark string
}

func (r refusal) refuses() bool { return r.code != protocol.CodeSuccess }

func forbid(format string, args ...any) refusal {
	return refusal{protocol.CodeNoPermission, fmt.Sprintf(format, args...)}
}

// dryRun is a send that no broker can store. If the topic is missing, a broker that creates topics
// gives it newQueues queues. With zero, it creates none.
func dryRun(topic string, newQueues int) *protocol.Frame {
	request := protocol.Send{
		Group: "delayd-dry-run", Topic: topic, QueueID: impossibleQueue, DefaultQueues: newQueues,
		Body: []byte("a dry run"), // Without one, RocketMQ 5 throws before it has checked the topic.
	}.Frame()
	if newQueues <= 0 {
		request.Fields["defaultTopic"] = topic // A topic can't be made from a template that is missing too.
	}
	return request
}

// readDryRun returns the broker's refusal of a dry run, unless that is only of the queue.
func readDryRun(response *protocol.Frame) (refusal, error) {
	switch response.Code {
	case protocol.CodeSuccess:
		return refusal{}, errors.New("it took a send to a queue that doesn't exist, as no RocketMQ broker does")
	case protocol.CodeNotLeader: // A static topic checks the queue in its own way.
		return refusal{}, nil
	case protocol.CodeSystemError, protocol.CodeBadParameter: // The first is older releases'.
		if strings.HasPrefix(response.Remark, fmt.Sprintf("request queueId[%d] is illegal", impossibleQueue)) {
			return refusal{}, nil
		}
	}
	return refusal{response.Code, response.Remark}, nil
}

// dryRunAs asks the broker whether the permission holds.
func (g *Guard) dryRunAs(ctx context.Context, p permission, newQueues int) (refusal, error) {
	response, err := g.call(ctx, p.route, p.login.Sign(dryRun(p.topic, newQueues)))
	if err != nil {
		return refusal{}, err
	}
	if !p.needsTopic && response.Code == protocol.CodeNoTopic { // The broker has checked the rights by then.
		return refusal{}, nil
	}
	return readDryRun(response)
}

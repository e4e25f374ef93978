package rocketmq

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

// maxRemarkRunes bounds what a broker adds to an error that is stored with a message.
const maxRemarkRunes = 300

// A broker gives one code for several failures. These match the remarks that tell them apart.
var (
	// afterAppend matches a store that has, or may have, written the message. DLedger gives the first two texts
	// when its followers are too slow, and the first also when it fails halfway through a batch. Other brokers
	// give the same texts before they write, and nothing in the answer says which it is.
	afterAppend = regexp.MustCompile(`\[PC_SYNCHRONIZED\]|replicas not enough|^UNKNOWN_ERROR|putMessage return null`)
	// proxyUnanswered is a proxy that has passed the request on, and got no answer.
	proxyUnanswered = regexp.MustCompile(`wait response on the channel|send request to <.*> failed|RemotingTimeoutException`)
	// beforeAppend is a failure, of a broker or a proxy, that stops a request before the store.
	beforeAppend = regexp.MustCompile(`^create mapp?ed file failed|^broker unable to service|queueId\[-?\d+\] is illegal|connect to \S+ failed`)
	// batchTooLarge is thrown as a batch is encoded for the store.
	batchTooLarge = regexp.MustCompile(`message (body )?size exceeded`)
)

func outcomeOf(broker string, response *protocol.Frame, err error) message.Outcome {
	if _, unsent := errors.AsType[*remoting.UnsentError](err); unsent {
		return unavailable(broker, fmt.Errorf("no connection to broker %s: %w", broker, err))
	}
	if err != nil {
		return unconfirmed(broker, fmt.Errorf("no answer from broker %s, which may have the message: %w", broker, err))
	}

	// With these three the master has the message, but can't promise to keep it.
	stored := func(but string) message.Outcome {
		return unconfirmed(broker, fmt.Errorf("broker %s stored the message, but %s", broker, but))
	}
	switch response.Code {
	case protocol.CodeSuccess:
		return message.Outcome{Verdict: message.Accepted, Endpoint: broker}
	case protocol.CodeFlushTimeout:
		return stored("its flush to disk timed out")
	case protocol.CodeSlaveTimeout:
		return stored("the copy to its slave timed out")
	case protocol.CodeNoSlave:
		return stored("its slave is not available")
	case protocol.CodeIllegalMessage:
		if match := typeRefusal.FindStringSubmatch(response.Remark); match != nil {
			return unavailable(broker, &wrongTypeError{topicType(match[1])})
		}
	}

	err = fmt.Errorf("broker %s answered with code %d: %.*s%s", broker, response.Code, maxRemarkRunes, response.Remark, protocol.Advice(response.Code))
	switch response.Code {
	case protocol.CodeNoPermission:
		err = fmt.Errorf("%w; a send needs the right Pub on its topic", err)
	case protocol.CodeNotLeader:
		err = fmt.Errorf("%w; a static topic's queue is moving, or delayd was given a proxy, which hides such queues, in place of the name servers", err)
	}
	verdict, maybeSent := classify(response.Code, response.Remark)
	return message.Outcome{Verdict: verdict, MaybeSent: maybeSent, Down: verdict == message.Unavailable, Endpoint: broker, Err: err}
}

// classify interprets an error code. Whether a cancel may succeed rests on maybeSent, so that is true
// unless the source of RocketMQ 4.9 and 5.3 gives the answer only before it stores anything.
func classify(code int, remark string) (verdict message.Verdict, maybeSent bool) {
	switch code {
	case protocol.CodeIllegalMessage:
		return message.Refused, false
	case protocol.CodeNotAvailable, // DLedger ends an appended entry only with success, a time-out or a new term.
		protocol.CodeNoPermission, protocol.CodeNoTopic,
		protocol.CodeUnsupported, protocol.CodeOldVersion, protocol.CodeGoAway, protocol.CodeNotLeader,
		protocol.CodeBadParameter: // The topic's name is valid, so it is a stale queue id.
		return message.Unavailable, false
	case protocol.CodeBusy:
		return message.Unavailable, afterAppend.MatchString(remark)
	}
	switch {
	case afterAppend.MatchString(remark), proxyUnanswered.MatchString(remark):
		return message.Unavailable, true
	case beforeAppend.MatchString(remark):
		return message.Unavailable, false
	}
	return message.Failed, !batchTooLarge.MatchString(remark)
}

func unavailable(broker string, err error) message.Outcome {
	return message.Outcome{Verdict: message.Unavailable, Down: true, Endpoint: broker, Err: err}
}

// unconfirmed is a request that may have been stored. It never counts against the message, since an
// overloaded broker times some requests out while it takes others.
func unconfirmed(broker string, err error) message.Outcome {
	return message.Outcome{Verdict: message.Unavailable, MaybeSent: true, Down: true, Endpoint: broker, Err: err}
}

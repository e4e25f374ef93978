package rocketmq

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/delayd/delayd/internal/remoting"
	"github.com/delayd/delayd/message"
)

// maxRemarkRunes bounds what a broker adds to an error that is stored with a message.
const maxRemarkRunes = 300

// outageRemark matches the troubles of its own that a broker files under
// CodeSystemError, together with a batch that is too large.
var outageRemark = regexp.MustCompile(`broker busy|replicas not enough|create mapp?ed file failed|queueId\[-?\d+\] is illegal`)

// judge turns the end of a request into its outcome.
func judge(broker string, response *remoting.Frame, err error) message.Outcome {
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
	case remoting.CodeSuccess:
		return message.Outcome{Verdict: message.Accepted, Endpoint: broker}
	case remoting.CodeFlushTimeout:
		return stored("its flush to disk timed out")
	case remoting.CodeSlaveTimeout:
		return stored("the copy to its slave timed out")
	case remoting.CodeNoSlave:
		return stored("its slave is not available")
	}

	err = fmt.Errorf("broker %s answered with code %d: %.*s%s", broker, response.Code, maxRemarkRunes, response.Remark, remoting.Advice(response.Code))
	if strings.HasPrefix(response.Remark, "UNKNOWN_ERROR") {
		// The broker itself doesn't know what its store did.
		return unconfirmed(broker, err)
	}
	verdict := verdictOfCode(response.Code, response.Remark)
	return message.Outcome{Verdict: verdict, Down: verdict == message.Unavailable, Endpoint: broker, Err: err}
}

func verdictOfCode(code int, remark string) message.Verdict {
	switch code {
	case remoting.CodeIllegalMessage:
		return message.Refused
	case remoting.CodeBusy, remoting.CodeNotAvailable, remoting.CodeNoPermission, remoting.CodeNoTopic,
		remoting.CodeBadParameter: // The topic's name is valid, so it is a stale queue id.
		return message.Unavailable
	case remoting.CodeSystemError:
		if outageRemark.MatchString(remark) {
			return message.Unavailable
		}
	}
	return message.Failed
}

func unavailable(broker string, err error) message.Outcome {
	return message.Outcome{Verdict: message.Unavailable, Down: true, Endpoint: broker, Err: err}
}

// unconfirmed never counts against the message: a broker that is overloaded
// times some requests out while it takes others.
func unconfirmed(broker string, err error) message.Outcome {
	return message.Outcome{Verdict: message.Unavailable, MaybeSent: true, Down: true, Endpoint: broker, Err: err}
}

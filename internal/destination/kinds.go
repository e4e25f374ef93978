// Package destination is the table of the kinds of destination, such as RocketMQ and webhooks. Each
// kind has a file here that gives its settings, opens its package under dispatch, and checks it for
// `delayd doctor`. Packages config, daemon and doctor loop over the table.
//
// CONTRIBUTING.md has the steps to add a kind, and webhook.go is the simplest model.
package destination

import (
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/webhook"
)

// Flags has a field for each kind, which holds the values of its flags. They can set up one
// destination of the kind, and they are the defaults of those in the config file.
type Flags struct {
	RocketMQ RocketMQ
	Webhook  Webhook
}

// Kinds is the table. RocketMQ comes first: it takes the unrouted topics if flags set up several
// destinations, and `delayd dev`, which runs its own, has only the flags of the rest.
func (f *Flags) Kinds() []Kind {
	return []Kind{
		rocketMQKind(&f.RocketMQ),
		webhookKind(&f.Webhook),
	}
}

// DefaultFlags returns the flags' defaults.
func DefaultFlags() Flags {
	return Flags{
		RocketMQ: RocketMQ{Timeout: rocketmq.DefaultTimeout},
		Webhook:  Webhook{Options: webhook.Options{Timeout: webhook.DefaultTimeout}},
	}
}

// Kinds is the table, for a caller that has no use for the values of the flags.
func Kinds() []Kind { return new(Flags).Kinds() }

// Package config gathers settings from flags, DELAYD_* variables and a YAML
// file, in that order of precedence. A setting is declared once, as a flag: its
// variable and its key take their names from the flag, and go through its parser.
// The file also has sections, which say where each topic goes: see [Routing].
package config

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/scheduler"
)

// The addresses that a node and the broker of `delayd dev` listen on by default.
const (
	DefaultListen       = "127.0.0.1:7480"
	DefaultBrokerListen = "127.0.0.1:9876"
)

const (
	maxAttempts    = 1_000_000
	maxConcurrency = 10_000
)

// Server is the settings of a node. The usage texts of its flags describe them.
type Server struct {
	Listen string
	Room   string

	Logging
	Access
	Storage

	MaxAttempts int
	RetryMin    time.Duration
	RetryMax    time.Duration

	RocketMQ        []string
	RocketMQTimeout time.Duration
	RocketMQLogin   Login

	Webhook            string
	WebhookTopics      []string
	WebhookSecret      string
	WebhookTimeout     time.Duration
	WebhookConcurrency int

	Relay Relay

	// file is the path of the config file, and sections are as it gave them.
	file     string
	sections Routing
}

// Defaults returns the settings of a node that was given none.
func Defaults() Server {
	return Server{
		Listen:          DefaultListen,
		Storage:         DefaultStorage(),
		MaxAttempts:     scheduler.DefaultMaxAttempts,
		RetryMin:        scheduler.DefaultRetryMin,
		RetryMax:        scheduler.DefaultRetryMax,
		RocketMQTimeout: rocketmq.DefaultTimeout,
		WebhookTimeout:  webhook.DefaultTimeout,
		Relay:           defaultRelay(),
	}
}

// AddServeFlags declares every setting. These are also the keys of the file.
func (s *Server) AddServeFlags(flags *pflag.FlagSet) {
	s.addRedisFlags(flags)
	flags.Var(List(&s.RocketMQ, CheckNameServer), "rocketmq",
		"name servers of RocketMQ, as `ADDR[,ADDR]`")
	flags.Var(Duration(&s.RocketMQTimeout, time.Millisecond), "rocketmq-timeout",
		"longest `DURATION` of one send to a broker")
	s.RocketMQLogin.AddFlags(flags)
	s.AddDevFlags(flags)
	s.Relay.addClusterFlag(flags)
	s.addTLSFlags(flags)
}

// AddDevFlags declares the settings that still apply when Redis and RocketMQ are in the process.
func (s *Server) AddDevFlags(flags *pflag.FlagSet) {
	flags.Var(Text(&s.Listen, CheckListen), "listen",
		"`ADDR` of the HTTP API; port 0 takes a free one")
	s.addTokenFlags(flags)
	flags.Var(Text(&s.Webhook, checkWebhook), "webhook",
		"`URL` to POST due messages to")
	flags.Var(List(&s.WebhookTopics, checkTopicPattern), "webhook-topics",
		"topics for the webhook, as `PATTERN[,PATTERN]` with *; the rest go to RocketMQ")
	flags.Var(secrets(&s.WebhookSecret, checkWebhookSecret), "webhook-secret",
		"base64 `SECRET[,SECRET]` that sign each POST by the Standard Webhooks scheme")
	flags.Var(Duration(&s.WebhookTimeout, time.Millisecond), "webhook-timeout",
		"longest `DURATION` of one POST")
	flags.Var(concurrency(&s.WebhookConcurrency), "webhook-concurrency",
		"at most `N` POSTs at once; auto is 64, not counting those that hang")
	flags.Var(Int(&s.MaxAttempts, 1, maxAttempts), "max-attempts",
		"`N` failures make a dead letter; those of an outage don't count")
	flags.Var(Duration(&s.RetryMin, time.Millisecond), "retry-min",
		"`DURATION` before the first retry")
	flags.Var(Duration(&s.RetryMax, time.Millisecond), "retry-max",
		"longest `DURATION` between retries")
	s.addKeepingFlags(flags)
	s.Relay.addFlags(flags)
	flags.Var(Text(&s.Room, checkRoom), "room",
		"`NAME` of this node's machine room, for messages that name none")
	s.AddLogFlags(flags)
	MarkSecret(flags, "webhook", "webhook-secret")
}

// ValidateServe checks the rules that span several settings, for `delayd serve`.
func (s *Server) ValidateServe() error {
	hasBroker, hasWebhook, hasTopics := len(s.RocketMQ) > 0, s.Webhook != "", len(s.WebhookTopics) > 0
	routing := s.Routing()
	switch {
	case s.Redis == "":
		return errors.New("no Redis is set; give --redis redis://HOST:6379, or try delayd without one: delayd dev")
	case routing.destinations() == nil:
		return errors.New("no destination is set; give --rocketmq HOST:9876 or --webhook URL, " +
			"or clusters or webhooks in the config file")
	case hasBroker && hasWebhook && !hasTopics && !s.sections.routesTo(flagWebhook):
		return errors.New("--rocketmq and --webhook are both set; " +
			"name the webhook's topics with --webhook-topics or a route `to: webhook`, and the rest go to RocketMQ")
	case !hasBroker && hasTopics && s.sections.Routes == nil:
		return errors.New("--webhook-topics leaves the other topics with no destination; " +
			"add --rocketmq for them, or leave it out and the webhook takes every topic")
	}
	err := cmp.Or(s.ValidateDev(), routing.validate())
	if _, inFile := errors.AsType[lineError](err); inFile {
		return fmt.Errorf("%s: %w", s.file, err)
	}
	return err
}

// ValidateDev checks the rules that span several settings, for `delayd dev`.
func (s *Server) ValidateDev() error {
	switch {
	case len(s.WebhookTopics) > 0 && s.Webhook == "":
		return errors.New("--webhook-topics is set, but no webhook; add --webhook URL")
	case s.RetryMin > s.RetryMax:
		return fmt.Errorf("--retry-min (%s) is above --retry-max (%s); lower the one or raise the other",
			spelling.Duration(s.RetryMin), spelling.Duration(s.RetryMax))
	}
	return cmp.Or(s.Relay.completed().validate(), s.validateAccess(s.Listen))
}

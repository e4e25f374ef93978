// Package config says which settings a node has, and checks the rules that span several. Most are
// declared once, as flags, from which their DELAYD_* variables and their keys in the YAML file take
// their names and parsers. The file also has sections: see [Routing]. Package setting does the
// reading, and package destination has the settings of each kind of destination.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/scheduler"
)

// The addresses that a node and the broker of `delayd dev` listen on by default.
const (
	DefaultListen       = "127.0.0.1:7480"
	DefaultBrokerListen = "127.0.0.1:9876"
)

const maxAttempts = 1_000_000

// Server is the settings of a node. The usage texts of its flags describe them.
type Server struct {
	Listen string
	Room   string

	Logging
	Access
	Storage
	destination.Flags

	MaxAttempts int
	RetryMin    time.Duration
	RetryMax    time.Duration

	Gateway Gateway
	Relay   Relay

	// file is the path of the config file, and sections are as it gave them.
	file     string
	sections Routing
}

// Defaults returns the settings of a node that was given none.
func Defaults() Server {
	return Server{
		Listen:      DefaultListen,
		Storage:     DefaultStorage(),
		MaxAttempts: scheduler.DefaultMaxAttempts,
		RetryMin:    scheduler.DefaultRetryMin,
		RetryMax:    scheduler.DefaultRetryMax,
		Flags:       destination.DefaultFlags(),
		Relay:       Relay{Settings: relay.Settings{Remember: relay.DefaultRemember, Hold: relay.DefaultHold}},
	}
}

// AddServeFlags declares every setting. These are also the keys of the file.
func (s *Server) AddServeFlags(flags *pflag.FlagSet) {
	s.AddNamespaceFlags(flags)
	s.AddDurabilityFlag(flags)
	flags.BoolVar(&s.AllowEviction, "allow-eviction", s.AllowEviction,
		"start even if Redis has an eviction policy that deletes messages when it is full")
	s.Kinds()[0].AddFlags(flags) // RocketMQ's
	s.AddDevFlags(flags)
	flags.Var(setting.Text(&s.Gateway.Cluster, checkName), "gateway-cluster",
		"`NAME` of the RocketMQ cluster that the gateway stands in front of, if there are several")
	flags.Var(setting.Text(&s.Relay.Cluster, checkName), "relay-cluster",
		"`NAME` of the RocketMQ cluster that has the inbox, if there are several")
	flags.StringVar(&s.TLSCert, "tls-cert", s.TLSCert,
		"serve HTTPS, and TLS at the gateway, with the certificate chain in this PEM `FILE`; a renewed one is picked up")
	flags.StringVar(&s.TLSKey, "tls-key", s.TLSKey, "PEM `FILE` with that certificate's private key")
}

// AddDevFlags declares the settings that still apply when Redis and RocketMQ are in the process.
func (s *Server) AddDevFlags(flags *pflag.FlagSet) {
	flags.Var(setting.Text(&s.Listen, CheckListen), "listen",
		"`ADDR` of the HTTP API; port 0 takes a free one")
	flags.Var(setting.Text(&s.AdminToken, access.CheckSecret), "admin-token",
		"bearer `TOKEN` that may do anything; once there is one, calls need a token")
	setting.MarkSecret(flags, "admin-token")
	s.AddExposureFlags(flags)
	for _, kind := range s.Kinds()[1:] { // all but RocketMQ
		kind.AddFlags(flags)
	}
	flags.Var(setting.Int(&s.MaxAttempts, 1, maxAttempts), "max-attempts",
		"make a message a dead letter after `N` failed attempts, not counting those in an outage")
	flags.Var(setting.Duration(&s.RetryMin, time.Millisecond), "retry-min",
		"wait this `DURATION` before the first retry, and twice as long before each further one")
	flags.Var(setting.Duration(&s.RetryMax, time.Millisecond), "retry-max",
		"longest `DURATION` between retries")
	flags.Var(setting.Duration(&s.Receipts, time.Second), "receipts",
		"keep the receipt of a delivered or cancelled message for this `DURATION`, at least 1s")
	flags.Var(setting.Duration(&s.DeadRetention, 0), "dead-retention",
		"delete a dead letter after this `DURATION`; 0s keeps it until it is redriven or purged")
	s.Quotas.addFlags(flags)
	s.Gateway.addFlags(flags)
	s.Relay.addFlags(flags)
	flags.Var(setting.Text(&s.Room, setting.CheckRoom), "room",
		"`NAME` of this node's machine room, for messages that name none")
	s.AddLogFlags(flags)
}

// ValidateServe checks the rules that span several settings, for `delayd serve`.
func (s *Server) ValidateServe() error {
	routing := s.Routing()
	switch {
	case s.Redis == "":
		return errors.New("no Redis is set; give --redis redis://HOST:6379, or try delayd without one: delayd dev")
	case routing.Destinations == nil:
		flagOf := func(kind destination.Kind) string { return "--" + kind.Name + " " + kind.Example }
		return fmt.Errorf("no destination is set; give %s, or %s in the config file", anyKind(flagOf), anyKind(sectionOf))
	}
	err := cmp.Or(s.validateFlagRoutes(), s.ValidateDev(), routing.validate(), s.validateGatewayAccess(&routing))
	if _, inFile := errors.AsType[setting.LineError](err); inFile {
		return fmt.Errorf("%s: %w", s.file, err)
	}
	return err
}

// validateFlagRoutes checks that one of the flags' destinations, and no more, takes the other topics.
func (s *Server) validateFlagRoutes() error {
	listing, rest := s.flagKinds()
	switch {
	case len(rest) > 1:
		how := fmt.Sprintf("a route `to: %s`", rest[1].Name)
		if rest[1].Topics != nil {
			how = fmt.Sprintf("--%s-topics or %s", rest[1].Name, how)
		}
		return fmt.Errorf("--%s and --%s are both set; name the %s's topics with %s, and the rest go to %s",
			rest[0].Name, rest[1].Name, rest[1].Noun, how, rest[0].Title)
	case len(rest) == 0 && len(listing) > 0 && s.sections.Routes == nil:
		return fmt.Errorf("--%s-topics leaves the other topics with no destination; "+
			"add --rocketmq for them, or leave it out and the %s takes every topic", listing[0].Name, listing[0].Noun)
	}
	return nil
}

// ValidateDev checks the rules that span several settings, for `delayd dev`.
func (s *Server) ValidateDev() error {
	for _, kind := range s.Kinds() {
		if kind.ListsTopics() && !kind.IsSet() {
			return fmt.Errorf("--%s-topics is set, but no %s; add --%[1]s %[3]s", kind.Name, kind.Noun, kind.Example)
		}
	}
	if s.RetryMin > s.RetryMax {
		return fmt.Errorf("--retry-min (%s) is above --retry-max (%s); lower the one or raise the other",
			spelling.Duration(s.RetryMin), spelling.Duration(s.RetryMax))
	}
	return cmp.Or(s.Gateway.validate(), s.Relay.completed().validate(), s.validateAccess(s.Listen))
}

// ValidateDevBroker checks the address of the broker of `delayd dev`, and the gateway in front of it.
func (s *Server) ValidateDevBroker(listen string) error {
	const fix = "keep it on 127.0.0.1, since the broker has no login"
	switch {
	case s.Gateway.IsAt(listen):
		return fmt.Errorf("--gateway-listen and --broker-listen are both %s; move one, as with --broker-listen 127.0.0.1:0", listen)
	case s.GatewayNeedsACL():
		return s.CheckExposed("--gateway-listen", s.Gateway.Listen, fix)
	}
	return s.CheckExposed("--broker-listen", listen, fix)
}

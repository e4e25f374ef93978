package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

type dueFlags struct {
	delay             time.Duration
	at                time.Time
	delayFlag, atFlag *pflag.Flag
}

func addDueFlags(flags *pflag.FlagSet) *dueFlags {
	f := &dueFlags{}
	f.delayFlag = flags.VarPF(setting.Duration(&f.delay, 0), "delay", "", "due after this `DURATION`: 90s, 1h30m, 7d, PT15M")
	f.atFlag = flags.VarPF(setting.Time(&f.at), "at", "", "due at this `TIME`, with its offset: 2030-01-02T09:00:00+08:00")
	return f
}

// due returns the zero Due if neither was given. If one comes from the command line and the other
// from an environment variable, the command line wins.
func (f *dueFlags) due() (message.Due, error) {
	hasDelay, hasAt := f.delayFlag.Changed, f.atFlag.Changed
	if hasDelay && hasAt {
		delaySource, atSource := setting.Source(f.delayFlag), setting.Source(f.atFlag)
		hasDelay, hasAt = delaySource == "--delay", atSource == "--at"
		if hasDelay == hasAt {
			return message.Due{}, usagef("%s and %s are both given; keep one", delaySource, atSource)
		}
	}
	switch {
	case hasDelay:
		return message.After(f.delay), nil
	case hasAt:
		return message.At(f.at), nil
	}
	return message.Due{}, nil
}

func (f *dueFlags) requiredDue() (message.Due, error) {
	due, err := f.due()
	if err == nil && due == (message.Due{}) {
		err = usagef("say when: --delay 90s, or --at 2030-01-02T09:00:00+08:00 (--delay 0s is now)")
	}
	return due, err
}

// addRefFlags adds --topic and --order-key. The function that it returns combines them with an id.
func addRefFlags(command *cobra.Command) func(id string) message.Ref {
	var topic string
	flags := command.Flags()
	flags.Var(setting.Text(&topic, setting.NotEmpty), "topic", "look only on this `TOPIC`")
	orderKey := flags.String("order-key", "", "look only under this order `KEY`; '' means none")
	setting.Scope(flags, command.Name(), "topic", "order-key")
	return func(id string) message.Ref {
		return message.Ref{ID: id, Topic: topic, OrderKey: *orderKey, AnyKey: !flags.Changed("order-key")}
	}
}

// addTopicFlag adds --topic. The function that it returns prefers the argument, if any, to the flag.
func addTopicFlag(command *cobra.Command) func(args []string) (string, error) {
	flags := command.Flags()
	topic := flags.String("topic", "", "the `TOPIC`, in place of the argument")
	return func(args []string) (string, error) {
		if len(args) == 0 {
			return *topic, nil
		}
		if setting.Source(flags.Lookup("topic")) == "--topic" {
			return "", usagef("the topic is given twice; keep the argument or --topic")
		}
		// An empty argument is most likely a script's unset variable, so it doesn't mean every topic.
		return args[0], message.ValidateTopic(args[0])
	}
}

// addBrokerFlags adds --rocketmq and its login, for a command that talks to RocketMQ and not to a node.
func addBrokerFlags(flags *pflag.FlagSet, addrs *[]string, login *destination.Login) {
	*addrs = []string{config.DefaultBrokerListen}
	flags.Var(destination.NameServerList(addrs), "rocketmq", "name servers of RocketMQ, as `ADDR[,ADDR]`")
	login.AddFlags(flags)
}

func dialerOf(login *destination.Login) (remoting.Dialer, error) {
	dialer, err := login.Dialer()
	if err != nil {
		return dialer, usageError{err}
	}
	return dialer, nil
}

// withBrokerHint adds what to do to an error that says that RocketMQ's name servers can't be reached.
func withBrokerHint(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w; check the certificate, or name its authority with --rocketmq-ca", err)
	case errors.Is(err, remoting.ErrNoNameServer) && errors.Is(err, io.EOF):
		return fmt.Errorf("%w; check --rocketmq, and that --rocketmq-tls is what the server expects", err)
	case errors.Is(err, remoting.ErrNoNameServer):
		return fmt.Errorf("%w; start one with `delayd dev`, or name one with --rocketmq", err)
	}
	return err
}

// addMetadataFlags adds flags for a message's optional fields, which "send" and "schedule put"
// share. Once the flags are parsed, call read to complete m.
func addMetadataFlags(flags *pflag.FlagSet, m *message.Message) (read func() error) {
	var properties []string
	var flag int
	flags.StringVar(&m.OrderKey, "order-key", "", "deliver in order with the topic's other messages that have this `KEY`")
	flags.StringVar(&m.Tag, "tag", "", "the message's `TAG`")
	flags.StringArrayVar(&m.Keys, "key", nil, "a `KEY` to search for the message by; can be repeated")
	flags.StringArrayVar(&properties, "property", nil, "a property, as `NAME=VALUE`; can be repeated")
	flags.Var(setting.Int(&flag, math.MinInt32, math.MaxInt32), "flag", "RocketMQ's integer flag, a `NUMBER` that belongs to the application")
	flags.Var(setting.Duration(&m.TTL, time.Millisecond), "ttl", "make a message a dead letter if it can't be sent within this `DURATION` of its due time")
	flags.StringVar(&m.Room, "room", "", "`NAME` of the producer's machine room")
	return func() (err error) {
		m.Flag = int32(flag)
		m.Properties, err = parseProperties(properties)
		return err
	}
}

func parseProperties(pairs []string) (map[string]string, error) {
	properties := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("--property takes NAME=VALUE, and one has no =")
		}
		if _, twice := properties[name]; twice {
			return nil, usagef("--property %.64q is given twice; keep one", name)
		}
		properties[name] = value
	}
	return properties, nil
}

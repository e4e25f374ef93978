package cli

import (
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/message"
)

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

package consumerdelay

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	"github.com/delayd/delayd/consumerdelay/internal/hold"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// The defaults of [Config].
const (
	DefaultMaxMessages = 4096
	DefaultMaxBytes    = 64 << 20
	DefaultStuckAfter  = 30 * time.Second
)

// Config is the settings that rocketmq-client-go has no option for. Zero means the default.
type Config struct {
	// Delay counts from a message's store time. It can be zero.
	Delay time.Duration
	// MaxMessages bounds the messages in memory, of all topics together: those
	// that wait, those in handlers, and those that have been asked of a broker.
	MaxMessages int
	// MaxBytes bounds their size as stored. One due message may exceed it, so that a large one can't get
	// stuck. Beside them, up to 8 pulls from each broker can be on their way, each of at most 256 KiB or
	// one message; what doesn't fit is dropped, and read again later.
	MaxBytes int
	// StuckAfter is how long a handler may run before [Status] calls it stuck.
	StuckAfter time.Duration
	// TLS, if set, is for the name servers and the brokers. It takes the place of
	// [consumer.WithTls], which encrypts but accepts any certificate.
	TLS *tls.Config
	// Logger gets failures and warnings. Nil means [slog.Default].
	Logger *slog.Logger
}

// New returns a consumer. It refuses, by name, an option that it can't honour.
func (config Config) New(options ...consumer.Option) (*Consumer, error) {
	if err := checkDelay(config.Delay); err != nil {
		return nil, err
	}
	if config.MaxMessages < 0 || config.MaxBytes < 0 || config.StuckAfter < 0 {
		return nil, errors.New("consumerdelay: MaxMessages, MaxBytes or StuckAfter is negative; leave it out for the default")
	}
	s, err := readOptions(options)
	if err != nil {
		s.closeTrace()
		return nil, fmt.Errorf("consumerdelay: %w", err)
	}
	s.dialer.TLS = cmp.Or(config.TLS, s.dialer.TLS)
	s.stuckAfter = cmp.Or(config.StuckAfter, DefaultStuckAfter)
	s.limit = hold.Size{
		Items: cmp.Or(config.MaxMessages, s.limit.Items, DefaultMaxMessages),
		Bytes: cmp.Or(config.MaxBytes, s.limit.Bytes, DefaultMaxBytes),
	}
	queueLimit := hold.Size{Items: cmp.Or(s.queueLimit.Items, math.MaxInt), Bytes: cmp.Or(s.queueLimit.Bytes, math.MaxInt)}
	c := &Consumer{
		settings:      s,
		log:           cmp.Or(config.Logger, slog.Default()).With("group", s.group),
		buffer:        hold.New[mqgroup.Record](s.limit, queueLimit, config.Delay),
		rejoin:        make(chan struct{}, 1),
		rebalance:     make(chan struct{}, 1),
		subscriptions: map[string]*subscription{},
		queues:        map[mqgroup.Queue]*queue{},
		resumed:       make(chan struct{}),
		retentions:    map[string]time.Duration{},
	}
	close(c.resumed)
	c.subscribe(s.retryTopic(), consumer.MessageSelector{}, nil)
	return c, nil
}

func checkDelay(delay time.Duration) error {
	if delay < 0 || delay > 0 && delay < time.Millisecond {
		return fmt.Errorf("consumerdelay: the delay of %s is negative or under a millisecond; give it a unit, as in 30*time.Second", delay)
	}
	return nil
}

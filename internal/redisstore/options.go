package redisstore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/internal/redisstore/quota"
	"github.com/delayd/delayd/message"
)

// The defaults of [Options].
const (
	DefaultNamespace = "delayd"
	DefaultShards    = 16
	DefaultReceipts  = 10 * time.Minute
	DefaultMaxTopics = 10_000
	// defaultPageWork keeps a page that finds nothing to a fraction of a second.
	defaultPageWork = 128 << 10
)

// MaxShards is the most shards that a namespace can have.
const MaxShards = 256

// minReceipts lets a submit whose script is sent again learn from the receipt that its first run was delivered.
const minReceipts = time.Second

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

type (
	// Durability is what Redis must have done with a write before it counts.
	Durability = durability.Level
	// Quota bounds what one topic may store.
	Quota = quota.Quota
)

// Options configure a [Store]. The zero value is ready to use. Package store
// describes the fields that its own Options share with these.
type Options struct {
	Namespace     string
	Shards        int
	Receipts      time.Duration
	DeadRetention time.Duration
	Durability    Durability
	Quota         func(topic string) Quota
	MaxTopics     int
	Check         func(*message.Message) error
	Logger        *slog.Logger
	// PageWork is about how many messages a page passes over in search of those that match. Only tests set it.
	PageWork int
	// Observer, if set, hears of what the store does.
	Observer Observer
}

func (o Options) withDefaults() Options {
	o.Namespace = cmp.Or(o.Namespace, DefaultNamespace)
	o.Receipts = cmp.Or(o.Receipts, DefaultReceipts)
	o.MaxTopics = cmp.Or(o.MaxTopics, DefaultMaxTopics)
	o.PageWork = cmp.Or(o.PageWork, defaultPageWork)
	o.Observer = cmp.Or[Observer](o.Observer, unobserved{})
	return o
}

func (o Options) validate() error {
	switch {
	case !namespacePattern.MatchString(o.Namespace):
		return fmt.Errorf("namespace %q: use 1 to 64 ASCII letters, digits and _ . -", o.Namespace)
	case o.Shards < 0 || o.Shards > MaxShards:
		return fmt.Errorf("shards: %d is out of range; use 1 to %d", o.Shards, MaxShards)
	case o.Receipts < minReceipts:
		return fmt.Errorf("receipts: %s is too short to catch a repeated submit; use %s or more", o.Receipts, minReceipts)
	case o.MaxTopics < 0:
		return errors.New("max topics: it is negative; use 1 or more")
	case o.DeadRetention < 0:
		return errors.New("dead retention: it is negative; use 0 to keep dead letters until someone acts")
	}
	return o.Durability.Validate()
}

// Observer hears of what one store does. It must be safe for concurrent use, and must not block.
type Observer interface {
	// Accepted counts messages that were stored: not duplicates, but replacements and ticks too.
	Accepted(topic string, count int)
	// Cancelled counts live messages that were cancelled.
	Cancelled(topic string, count int)
	// RoundTrip times a pipeline of scripts, whether or not it failed.
	RoundTrip(took time.Duration)
	// Report returns what a node of this store tells the others at each heartbeat: see [Store.Overview].
	Report(node string, redisNow time.Time) []byte
}

type unobserved struct{}

func (unobserved) Accepted(string, int)            {}
func (unobserved) Cancelled(string, int)           {}
func (unobserved) RoundTrip(time.Duration)         {}
func (unobserved) Report(string, time.Time) []byte { return nil }

// Package script runs the store's Lua scripts on Redis, in as few round trips as it can.
//
// A caller describes each item of work as an [Op]: a script, a shard, a topic and arguments. A [Runner]
// groups ops that share the first three into a section, joins sections into an invocation (one EVALSHA)
// and sends invocations in a pipeline. It then gives each op its [Answer]. On the way it waits for
// durability, follows Redis's clock, and fails fast on a shard that is down.
//
// The scripts' side of the calling convention is in ../lua/lib/core.lua.
package script

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// The bounds on one invocation, and so on how long it blocks Redis. Lua's unpack, which passes two
// values an item to a command, is safe up to a thousand.
const (
	MaxItems = 256
	MaxBytes = 1 << 20
)

// Script is a Lua script and how to call it. The methods that vary it return a copy.
type Script struct {
	*redis.Script
	// MaxItems is how many ops one invocation takes.
	MaxItems int

	settings []any
	durable  bool
	moreKeys func(*Shard) []string
	// sectionKeys is zero for a script that takes one section only.
	sectionKeys int
}

// New returns a script. The settings are arguments that come once, before those of the ops.
func New(source string, maxItems int, settings ...any) *Script {
	return &Script{Script: redis.NewScript(source), MaxItems: maxItems, settings: settings}
}

// InSections lets one invocation serve several shards and topics. Each brings only the given number
// of its [Shard.Keys], since keys cost Redis time.
func (s Script) InSections(keys int) *Script {
	s.sectionKeys = keys
	return &s
}

// WithKeys gives the script more keys, after [Shard.Keys].
func (s Script) WithKeys(more func(*Shard) []string) *Script {
	s.moreKeys = more
	return &s
}

// Durably makes the script's answers count only once its writes are as durable as was asked.
func (s Script) Durably() *Script {
	s.durable = true
	return &s
}

// With adds settings after the script's own.
func (s Script) With(settings []any) *Script {
	s.settings = slices.Concat(s.settings, settings)
	return &s
}

// Op is one item of work for a script, and then its result.
type Op struct {
	Script *Script
	Shard  *Shard
	Topic  string
	Args   []any
	// Keys are the op's own, which follow the script's.
	Keys []string
	// SizeBytes is the size of the records and bodies that it sends or reads.
	SizeBytes int

	Answer Answer
	Err    error
}

func firstError(ops []*Op) error {
	for _, o := range ops {
		if o.Err != nil {
			return o.Err
		}
	}
	return nil
}

func fail(ops []*Op, err error) {
	for _, o := range ops {
		o.Err = err
	}
}

// Shard is a group of keys that are always on one master, so that one script may use them all.
type Shard struct {
	Index int
	// Meta is the key of its hash of metadata.
	Meta string
	// ReplyPrefix starts the first key of every invocation, where the script may keep its reply.
	ReplyPrefix string
	// Keys are passed to every script, in the order of core.lua. The topic is appended to each that
	// ends in a colon.
	Keys []string

	down atomic.Pointer[error]
}

func (sh *Shard) appendKeys(keys []string, topic string, count int) []string {
	for _, key := range sh.Keys[:count] {
		if strings.HasSuffix(key, ":") {
			key += topic
		}
		keys = append(keys, key)
	}
	return keys
}

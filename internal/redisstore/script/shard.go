package script

import (
	"strings"
	"sync/atomic"
)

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

// appendKeys appends the first count of the shard's keys, for a topic.
func (sh *Shard) appendKeys(keys []string, topic string, count int) []string {
	for _, key := range sh.Keys[:count] {
		if strings.HasSuffix(key, ":") {
			key += topic
		}
		keys = append(keys, key)
	}
	return keys
}

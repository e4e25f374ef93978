// Package topicset matches topics against patterns, in which * stands for any
// run of characters. Routes, quotas and the scope of a caller are all written so.
package topicset

import (
	"path"
	"slices"
)

// Set is the topics that match some patterns. The zero value is empty, so a
// scope that was left out allows nothing.
type Set struct {
	patterns []string
	except   []string
}

// All returns the set of every topic.
func All() Set { return Of("*") }

// Of returns the set of the topics that match any of the patterns.
func Of(patterns ...string) Set { return Set{patterns: slices.Clone(patterns)} }

// Without returns the set less the named topics.
func (s Set) Without(topics ...string) Set {
	return Set{patterns: s.patterns, except: slices.Concat(s.except, topics)}
}

// Contains reports whether the topic is in the set.
func (s Set) Contains(topic string) bool {
	return !slices.Contains(s.except, topic) && slices.ContainsFunc(s.patterns, func(pattern string) bool {
		if pattern == "*" {
			return true
		}
		matched, _ := path.Match(pattern, topic) // A malformed pattern matches nothing.
		return matched
	})
}

// IsAll reports whether no topic is left out.
func (s Set) IsAll() bool { return len(s.except) == 0 && slices.Contains(s.patterns, "*") }

// IsEmpty reports whether the set has no pattern, as the zero value has none.
func (s Set) IsEmpty() bool { return len(s.patterns) == 0 }

// Patterns returns the patterns that the set was made of.
func (s Set) Patterns() []string { return slices.Clone(s.patterns) }

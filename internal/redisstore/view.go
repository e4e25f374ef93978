package redisstore

import (
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/redisstore/search"
)

// View is a store as one caller may see it. It has the calls on messages and schedules, so none of
// those can be made without a scope. To a view, a topic outside its scope has nothing to find or
// to cancel, and a write to it fails with a [*message.InvalidError].
// Package store has the full promise of each call that it makes public.
type View struct {
	*Store
	search.Finder
	schedules.Editor
	scope topicset.Set
}

// Within returns the view of the topics in scope.
func (s *Store) Within(scope topicset.Set) View {
	return View{s, s.search.Within(scope), s.schedules.Within(scope), scope}
}

// Provider is a [View], or a public type that embeds a [Handle]. Its method is
// unexported, so the public type can give a scheduler the whole store without
// promising users any of it.
type Provider interface{ provide() View }

// Handle makes the type that embeds it a [Provider].
type Handle struct{ view View }

// Handle returns a handle to the view.
func (v View) Handle() Handle { return Handle{v} }

// From returns the view behind a provider.
func From(p Provider) View { return p.provide() }

func (h Handle) provide() View { return h.view }
func (v View) provide() View   { return v }

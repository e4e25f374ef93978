// Package intake is the one path by which a node's callers reach the stored messages. Every way in
// (the HTTP API, the relay) decodes its own protocol, and then calls a [Scoped] intake.
//
// On its way in, a message goes through these steps:
//
//  1. Its topic must be in the caller's scope, or it is refused with a [*ScopeError].
//  2. It gets the node's machine room, if it names none.
//  3. A span is started for it, if it is traced.
//  4. The store validates it, asks its destination's check, and writes it within the topic's quota.
//
// The last step is inside the store because it must also hold for a program that embeds the store.
// Such a program has no use for the first three: it may see every topic, and has no node.
package intake

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

// Store is what the intake needs of a [redisstore.View]. A view treats the topics outside its scope
// as absent. The intake first checks the topic that a call names, to tell the caller why it fails.
type Store interface {
	writer
	finder
	reviser
	topicCalls
	cron.Store
}

type writer interface {
	Submit(ctx context.Context, messages ...message.Message) []message.Result
	SubmitRequests(ctx context.Context, requests ...redisstore.Request) []message.Result
	CheckAll(ctx context.Context, messages ...message.Message) error
	Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error)
	Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error)
	Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error)
	CancelExactly(ctx context.Context, known message.Status) (message.Status, error)
	CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error)
	CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error)
}

type finder interface {
	Get(ctx context.Context, ref message.Ref) (message.Status, error)
	List(ctx context.Context, query message.Query) (message.Page, error)
	Forecast(ctx context.Context, topic string, step time.Duration, steps int) (message.Forecast, error)
}

// topicCalls are the calls about whole topics. They pass straight to the view, which confines them.
type topicCalls interface {
	Stats(ctx context.Context) (message.Stats, error)
	CountDead(ctx context.Context, topic, cursor string) (counts map[message.Reason]int, next string, err error)
	Redrive(ctx context.Context, topic string, only ...message.Reason) (int, error)
	Purge(ctx context.Context, topic string, only ...message.Reason) (int, error)
}

// Tracer makes a span of a message's acceptance. A *tracing.Tracer is one.
type Tracer interface {
	// Accept returns the message to store, which may have gained a trace context, and a function
	// that ends the span. The function is nil if the message isn't traced.
	Accept(operation string, m message.Message) (stored message.Message, end func(*message.Result))
}

// Options configure an [Intake]. The zero value is ready to use.
type Options struct {
	// Room is the node's machine room, for the messages that name none.
	Room   string
	Tracer Tracer
}

// Intake is what all of a node's ways in share. It has no calls without a scope: see [Intake.Within].
type Intake struct {
	view    func(topicset.Set) Store
	options Options
}

// New returns the intake of a *redisstore.Store, or of a test's fake.
func New[View Store](store interface{ Within(topicset.Set) View }, options Options) *Intake {
	return &Intake{func(scope topicset.Set) Store { return store.Within(scope) }, options}
}

// Scoped is the intake for one caller, who may see and change only the topics in a scope. Its calls
// do what the store's calls of the same name do. It is safe for concurrent use.
type Scoped struct {
	topicCalls
	// The rest of the store is not embedded, so that a new call can't be reached without a check.
	store     Store
	schedules *cron.Table
	scope     topicset.Set
	options   Options
}

// Within returns the intake for a caller with this scope. The zero scope allows nothing.
func (in *Intake) Within(scope topicset.Set) *Scoped {
	view := in.view(scope)
	return &Scoped{view, view, cron.New(view, cron.Options{}), scope, in.options}
}

// ScopeError refuses a call that names a topic outside the caller's scope. Nothing was done.
type ScopeError struct {
	// Field is where the call named the topic, as the HTTP API spells it.
	Field, Topic string
	Scope        topicset.Set
}

func (e *ScopeError) Error() string {
	return fmt.Sprintf("%s: %.127q is not among the allowed topics (%.200s)", e.Field, e.Topic, strings.Join(e.Scope.Patterns(), ", "))
}

// CheckTopic returns a [*ScopeError] unless the caller may use the topic.
func (s *Scoped) CheckTopic(topic string) error {
	return s.check("topic", topic)
}

// check lets an empty topic pass, unless the scope is empty too. A lookup then searches the whole
// scope, and a submit fails validation, which says that the topic is missing.
func (s *Scoped) check(field, topic string) error {
	if s.scope.Contains(topic) || topic == "" && !s.scope.IsEmpty() {
		return nil
	}
	return &ScopeError{Field: field, Topic: topic, Scope: s.scope}
}

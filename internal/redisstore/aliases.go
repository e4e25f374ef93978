package redisstore

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/message"
)

// The names by which other packages know the types of the packages below.
type (
	Schedule      = record.Schedule
	ScheduleEdit  = schedules.Edit
	DueSchedules  = schedules.Due
	Step          = schedules.Step
	Entry         = export.Entry
	SavedControl  = export.Control
	SavedLayout   = export.Layout
	SavedMessage  = export.Message
	Damaged       = export.Corrupt
	ImportOutcome = export.Outcome
	Safety        = durability.Status
	Census        = Membership
)

// The outcomes of an import.
const (
	Imported     = export.Imported
	AlreadyThere = export.AlreadyThere
	LeftOut      = export.LeftOut
)

// Likewise for values.
var (
	ErrScheduleCursor = schedules.ErrCursor
	Connect           = connect.Open
	ShardOf           = keys.ShardOf
)

// Safety is [durability.Monitor.Status].
func (s *Store) Safety(ctx context.Context) (Safety, error) { return s.Durability().Status(ctx) }

// RestartedFromSnapshot is [durability.Monitor.RestartedFromSnapshot].
func (s *Store) RestartedFromSnapshot(ctx context.Context) (bool, error) {
	return s.Durability().RestartedFromSnapshot(ctx)
}

// Census is [Node.Heartbeat].
func (n *Node) Census(ctx context.Context, aliveFor time.Duration) (Membership, error) {
	return n.Heartbeat(ctx, aliveFor)
}

// Pause is [View.Pause] on any topic.
func (s *Store) Pause(ctx context.Context, topic string) (message.Control, error) {
	return s.Within(topicset.All()).Pause(ctx, topic)
}

// Resume is [View.Resume] on any topic.
func (s *Store) Resume(ctx context.Context, topic string) (message.Control, error) {
	return s.Within(topicset.All()).Resume(ctx, topic)
}

// Limit is [View.Limit] on any topic.
func (s *Store) Limit(ctx context.Context, topic string, perSecond float64) (message.Control, error) {
	return s.Within(topicset.All()).Limit(ctx, topic, perSecond)
}

// Submit is [View.Submit] on any topic.
func (s *Store) Submit(ctx context.Context, messages ...message.Message) []message.Result {
	return s.Within(topicset.All()).Submit(ctx, messages...)
}

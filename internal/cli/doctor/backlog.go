package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

const (
	// countTimeout allows for 10,000 topics in every shard.
	countTimeout = 20 * time.Second
	// A count that takes longer than slowCount burdens Redis, and is not repeated.
	slowCount = 5 * time.Second
	// snapshotGap is long enough for a shard to change owner, and for a backlog to show its pace.
	snapshotGap = 2 * time.Second
	// Of the maxSampledTopics most overdue topics, the first maxSampled messages in each state are read.
	maxSampled       = 50
	maxSampledTopics = 16
)

// source is Redis, or a node that reads it.
type source interface {
	cluster(context.Context) (overview.Cluster, error)
	Stats(context.Context) (message.Stats, error)
	List(context.Context, message.Query) (message.Page, error)
}

type storeSource struct{ redisstore.View }

func (s storeSource) cluster(ctx context.Context) (overview.Cluster, error) {
	view, err := s.Overview(ctx)
	return overview.Summarize(view), err
}

// snapshot is the namespace at one moment.
type snapshot struct {
	cluster    overview.Cluster
	clusterErr error
	stats      message.Stats
	statsErr   error
	// now is Redis's time, if the cluster could be read. asked and at are this machine's time before and after
	// that read.
	now, asked, at time.Time
}

// backlogFacts are what the store shows of nodes and waiting messages. They are zero with no source.
type backlogFacts struct {
	// first and last are the same snapshot if that showed nothing late, or was slow to take.
	first, last *snapshot
	// samples have each topic's first messages, without their payloads.
	samples map[string][]message.Status
}

func watchBacklog(ctx context.Context, from source) backlogFacts {
	first := takeSnapshot(ctx, from)
	slow, overdue := time.Since(first.at) > slowCount, first.mostOverdue()
	b := backlogFacts{first: first, last: first, samples: sample(ctx, from, overdue)}
	if slow || b.hasNoNode() || len(first.cluster.UnownedShards) == 0 && !slices.ContainsFunc(overdue, b.isLate) {
		return b
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(first.at.Add(snapshotGap))):
		if last := takeSnapshot(ctx, from); last.statsErr == nil {
			b.last = last
		}
	}
	return b
}

func takeSnapshot(ctx context.Context, from source) *snapshot {
	s := &snapshot{now: time.Now(), asked: time.Now()}
	brief, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	s.cluster, s.clusterErr = from.cluster(brief)
	if s.clusterErr == nil {
		s.now = time.UnixMilli(s.cluster.NowMs)
	} else if brief.Err() != nil {
		s.statsErr = s.clusterErr // It would only hang for longer.
		return s
	}
	ctx, cancel = context.WithTimeout(ctx, countTimeout)
	defer cancel()
	s.at = time.Now()
	s.stats, s.statsErr = from.Stats(ctx)
	return s
}

// unsent counts a topic's messages that are due, whether they wait or are being sent.
func (s *snapshot) unsent(topic string) int {
	return s.stats.Topics[topic].Due + s.stats.Topics[topic].Delivering
}

// mostOverdue lists the topics with unsent messages, the one with the oldest first.
func (s *snapshot) mostOverdue() []string {
	topics := slices.DeleteFunc(slices.Collect(maps.Keys(s.stats.Topics)), func(topic string) bool { return s.unsent(topic) == 0 })
	oldest := func(topic string) time.Time { return cmp.Or(s.stats.OldestDue[topic], s.now) }
	slices.SortFunc(topics, func(a, b string) int { return cmp.Or(oldest(a).Compare(oldest(b)), strings.Compare(a, b)) })
	return topics
}

// waiting lists the topics that have messages yet to be sent, the most overdue first.
func (s *snapshot) waiting() []string {
	topics := s.mostOverdue()
	for _, topic := range slices.Sorted(maps.Keys(s.stats.Topics)) {
		if s.unsent(topic) == 0 && s.stats.Topics[topic].Scheduled > 0 {
			topics = append(topics, topic)
		}
	}
	return topics
}

// sample reads the topics' first messages, and leaves out a topic that it fails to read. It lists
// no dead letters, since listing them can repair a corrupt one, and doctor must change nothing.
func sample(ctx context.Context, from source, topics []string) map[string][]message.Status {
	ctx, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	topics = topics[:min(len(topics), maxSampledTopics)]
	read := make([][]message.Status, len(topics))
	health.ForEach(topics, func(topic string) { read[slices.Index(topics, topic)] = sampleTopic(ctx, from, topic) })
	samples := map[string][]message.Status{}
	for i, messages := range read {
		if messages != nil {
			samples[topics[i]] = messages
		}
	}
	return samples
}

func sampleTopic(ctx context.Context, from source, topic string) []message.Status {
	messages := []message.Status{}
	for _, state := range []message.State{message.Delivering, message.Scheduled} {
		page, err := from.List(ctx, message.Query{Topic: topic, State: state, Limit: maxSampled})
		if err != nil {
			return nil
		}
		for _, m := range page.Messages {
			m.Message = message.Message{ID: m.ID, OrderKey: m.OrderKey}
			messages = append(messages, m)
		}
	}
	return messages
}

// lateness is that of a topic's oldest unsent message, in the first snapshot.
func (b *backlogFacts) lateness(topic string) time.Duration {
	oldest := cmp.Or(b.first.stats.OldestDue[topic], b.first.now)
	for _, m := range b.samples[topic] {
		if m.DueAt.Before(oldest) {
			oldest = m.DueAt
		}
	}
	return b.first.now.Sub(oldest)
}

func (b *backlogFacts) isLate(topic string) bool { return b.lateness(topic) >= lateAfter }

// unowned lists the shards that had no owner in both snapshots, and so weren't only changing hands.
func (b *backlogFacts) unowned() []int {
	return slices.DeleteFunc(slices.Clone(b.last.cluster.UnownedShards), func(shard int) bool {
		return !slices.Contains(b.first.cluster.UnownedShards, shard)
	})
}

// cluster has no nodes if they could not be read.
func (b *backlogFacts) cluster() overview.Cluster {
	if !b.hasOverview() {
		return overview.Cluster{}
	}
	return b.last.cluster
}

func (b *backlogFacts) hasOverview() bool { return b.last != nil && b.last.clusterErr == nil }
func (b *backlogFacts) hasStats() bool    { return b.last != nil && b.last.statsErr == nil }
func (b *backlogFacts) hasNoNode() bool   { return b.hasOverview() && len(b.last.cluster.Nodes) == 0 }

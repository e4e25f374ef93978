package config

import (
	"math"
	"slices"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
)

const (
	maxQuotas = 256
	maxTopics = 100_000
)

// Quotas limit how many messages a topic may have waiting, and for how long.
type Quotas struct {
	// Default is for the topics that no entry covers, and for what an entry leaves out.
	Default   redisstore.Quota
	MaxTopics int

	entries []quota
}

// quota is an entry of the config file's quotas section.
type quota struct {
	setting.Origin
	topics []string
	set    topicset.Set // of topics
	redisstore.Quota
}

func (q *Quotas) addFlags(flags *pflag.FlagSet) {
	setting.AddFlags(flags, limitKeys(&q.Default)...)
	flags.Var(setting.Int(&q.MaxTopics, 1, maxTopics), "max-topics",
		"refuse a new topic once about `N` topics hold messages; up to 100000")
}

func limitKeys(q *redisstore.Quota) []setting.Key {
	return []setting.Key{
		{Name: "max-waiting", Value: setting.Int(&q.MaxWaiting, 0, math.MaxInt32),
			Flag: "max-waiting", Usage: "refuse submits to a topic that has about `N` scheduled messages; 0 is no limit"},
		{Name: "max-delay", Value: setting.Duration(&q.MaxDelay, 0),
			Flag: "max-delay", Usage: "refuse a message that is due more than this `DURATION` ahead; 0s allows 100 years"},
	}
}

func (q *quota) keys() []setting.Key {
	topics := setting.Key{Name: "topics", Value: setting.Distinct(&q.topics, setting.CheckTopicPattern), Required: true}
	return append([]setting.Key{topics}, limitKeys(&q.Quota)...)
}

func (q *Quotas) readSection(section *yaml.Node) error {
	return setting.ReadList(section, maxQuotas, "quota", "topics", func(node *yaml.Node) (err error) {
		var entry quota
		entry.Origin, err = setting.ReadKeys(node, node.Line, entry.keys())
		entry.set = topicset.Of(entry.topics...)
		for _, pattern := range entry.topics {
			if earlier := coveringQuota(q.entries, pattern); err == nil && earlier != nil {
				err = setting.ErrorAt(entry.LineOf("topics"), "the quota on line %d covers %s already, and a topic takes its first; "+
					"put the narrower one first", earlier.Line, pattern)
			}
		}
		q.entries = append(q.entries, entry)
		return err
	})
}

func coveringQuota(entries []quota, topic string) *quota {
	for i := range entries {
		if entries[i].set.Contains(topic) {
			return &entries[i]
		}
	}
	return nil
}

// completed returns the entries, with the defaults for what they leave out.
func (q *Quotas) completed() []quota {
	entries := slices.Clone(q.entries)
	for i, entry := range q.entries {
		entry.Fill(limitKeys(&entries[i].Quota), limitKeys(&entry.Quota), limitKeys(&q.Default))
	}
	return entries
}

// lookup returns a function that gives a topic's quota.
func (q *Quotas) lookup() func(topic string) redisstore.Quota {
	entries, fallback := q.completed(), q.Default
	return func(topic string) redisstore.Quota {
		if entry := coveringQuota(entries, topic); entry != nil {
			return entry.Quota
		}
		return fallback
	}
}

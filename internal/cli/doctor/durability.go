package doctor

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/redischeck"
)

const rollbackReportedFor = 7 * 24 * time.Hour

// judgePersistence says whether Redis keeps what it acknowledges, and whether it has lately failed to.
func (r *redisFacts) judgePersistence() []health.Finding {
	findings := r.judgeSubject(redischeck.Persistence, "how it persists", func(*redischeck.Master) string {
		if r.safety.Replicas > 0 {
			return "writes are logged to disk, and confirmed by " + count(r.safety.Replicas, "replica")
		}
		return "writes are logged to disk"
	})
	if r.refusal != nil && !errors.Is(r.refusal, redisstore.ErrUnavailable) {
		refusal := fromText(health.Problem, r.refusal.Error(), "see docs/guides/redis.md")
		// The refusal takes the place of a warning of the same fault.
		cause, _, _ := strings.Cut(refusal.Detail, " and ")
		findings = append(slices.DeleteFunc(findings, func(f health.Finding) bool { return strings.HasPrefix(f.Detail, cause) }), refusal)
	}
	if r.store != nil {
		findings = slices.Concat(findings, r.judgeReplicas(), r.judgeRollback(r.store.Now()))
	}
	// Findings that are OK are shown only if there are no others.
	if slices.ContainsFunc(findings, func(f health.Finding) bool { return f.Status != health.OK }) {
		return slices.DeleteFunc(findings, func(f health.Finding) bool { return f.Status == health.OK })
	}
	return findings
}

func (r *redisFacts) judgeReplicas() []health.Finding {
	switch s := r.safety; {
	case s.Waiting:
		return []health.Finding{health.Problem.Finding("a replica of Redis is missing, and writes are refused until it is certain that it hasn't replaced the master").
			FixedBy("start the replica; if this lasts over a minute, check that most sentinels, or most of the Cluster's masters, reach the master and the nodes")}
	case s.Missing > 0:
		return []health.Finding{health.Warning.Finding("Redis has lost %s, and the nodes go on with %d, so a second failure can lose messages",
			count(s.Missing, "replica"), s.Replicas).
			FixedBy("start the replica, which the nodes take back by themselves; after a day it counts as removed on purpose")}
	}
	return nil
}

func (r *redisFacts) judgeRollback(now time.Time) []health.Finding {
	const fix = "submit recent messages and cancels again, and use appendonly yes with --durability auto"
	switch last := r.safety.Rollback; {
	case last.Certain && now.Sub(last.NoticedAt) < rollbackReportedFor:
		return []health.Finding{health.Warning.Finding("Redis went back to older data, and lost writes that it had acknowledged before %s",
			last.NoticedAt.UTC().Format(time.RFC3339)).FixedBy(fix)}
	case r.restarted || now.Sub(last.NoticedAt) < rollbackReportedFor:
		return []health.Finding{health.Warning.Finding("Redis restarted from a snapshot, so it went back to older data, and lost whatever was written after that").
			FixedBy(fix)}
	}
	return nil
}

package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/internal/redisstore/redischeck"
)

type redisFacts struct {
	config.Storage
	// err says why no master could be asked.
	err     error
	client  redis.UniversalClient
	masters []redischeck.Master
	// store is nil unless the namespace could be opened.
	store   *redisstore.Store
	openErr error
	// refusal says why a node's store wouldn't open on this server.
	refusal error
	// safety is what the nodes have recorded of lost replicas and rollbacks. restarted is set if
	// Redis has started from a snapshot since a node last ran.
	safety    durability.Status
	restarted bool
}

func surveyRedis(ctx context.Context, storage config.Storage) *redisFacts {
	r := &redisFacts{Storage: storage}
	r.client, r.err = connect.Open(storage.Redis)
	if r.err != nil {
		return r
	}
	ctx, cancel := context.WithTimeout(ctx, health.Patience)
	defer cancel()
	// A node's way of connecting gives the best error. It is used only if no master answers, since
	// in a Cluster it may have asked the one master that is down.
	var refusal error
	var asking sync.WaitGroup
	asking.Go(func() {
		second, err := daemon.Connect(ctx, storage.Redis)
		refusal = err
		if err == nil {
			_ = second.Close() // It has only pinged.
		}
	})
	asking.Go(func() { r.refusal = redisstore.CheckServer(ctx, r.client, storage.StoreOptions()) })
	asking.Go(func() { r.openNamespace(ctx) })
	r.masters, r.err = redischeck.Survey(ctx, r.client)
	asking.Wait()
	if !slices.ContainsFunc(r.masters, func(m redischeck.Master) bool { return m.Err == nil }) {
		r.err = cmp.Or(refusal, r.err)
	}
	return r
}

func (r *redisFacts) openNamespace(ctx context.Context) {
	options := r.StoreOptions()
	options.Durability = redisstore.Durability{Memory: true} // Any other level may write, or refuse the server.
	r.store, r.openErr = redisstore.OpenExisting(ctx, r.client, options)
	if r.openErr == nil {
		// A master that doesn't answer has a finding of its own.
		r.safety, _ = r.store.Durability().Status(ctx)
		r.restarted, _ = r.store.Durability().RestartedFromSnapshot(ctx)
	}
}

func (r *redisFacts) close() {
	if r.client != nil {
		_ = r.client.Close() // Nothing was written.
	}
}

func (r *redisFacts) judge() []health.Finding {
	skipped := health.NotChecked.Only("needs --redis")
	server := skipped
	if r != nil && r.err != nil {
		advice := strings.TrimSuffix(r.err.Error(), ", or try delayd without one: delayd dev") // That is for newcomers.
		server, skipped = []health.Finding{fromText(health.Problem, advice, "check --redis, and that its servers are up")}, health.NotChecked.Only("needs Redis")
	}
	eviction, persistence, headroom, namespace := skipped, skipped, skipped, skipped
	if r != nil && r.err == nil {
		server = append(r.judgeAnswers(), r.judgeSubject(redischeck.Kind, "its version", r.describe)...)
		eviction = r.judgeSubject(redischeck.Eviction, "its eviction policy", func(*redischeck.Master) string { return "nothing is evicted" })
		persistence = r.judgePersistence()
		headroom = r.judgeSubject(redischeck.Headroom, "its memory", (*redischeck.Master).Usage)
		namespace = r.judgeNamespace()
	}
	return slices.Concat(check("redis", server), check("eviction", eviction), check("persistence", persistence),
		check("headroom", headroom), check("namespace", namespace))
}

func (r *redisFacts) describe(m *redischeck.Master) string {
	if len(r.masters) > 1 {
		return m.Release() + " in a Cluster of " + count(len(r.masters), "master")
	}
	return m.Release() + " at " + setting.Host(r.Redis)
}

// judgeAnswers finds the masters that gave no INFO.
func (r *redisFacts) judgeAnswers() (findings []health.Finding) {
	for _, m := range r.masters {
		if _, refused := errors.AsType[redis.Error](m.Err); refused {
			findings = append(findings, health.Warning.Finding("%s refuses INFO (%v), so neither doctor nor a node can tell whether it is safe",
				m.Name, m.Err).
				FixedBy("allow +info to delayd's user"))
		} else if m.Err != nil {
			findings = append(findings, health.Problem.Finding("%s doesn't answer (%s), and its shards stand still", m.Name, health.Briefly(m.Err)).
				FixedBy("start it, or promote its replica"))
		}
	}
	return findings
}

// judgeSubject gives the masters' findings on a subject. If there are none, well describes each master.
func (r *redisFacts) judgeSubject(subject redischeck.Subject, what string, well func(*redischeck.Master) string) (findings []health.Finding) {
	var healthy []string
	for i := range r.masters {
		m := &r.masters[i]
		if !m.Reports(subject) {
			findings = append(findings, health.NotChecked.Finding("%s didn't tell %s", m.Name, what))
		} else if text := well(m); !slices.Contains(healthy, text) {
			healthy = append(healthy, text)
		}
		for _, fault := range m.Judge(redischeck.Needs{Durability: r.Durability, AllowEviction: r.AllowEviction}) {
			status := health.Warning
			if fault.Fatal || fault.BlocksWrites {
				status = health.Problem
			}
			if fault.Subject == subject {
				findings = append(findings, fromText(status, fault.Text, ""))
			}
		}
	}
	return health.OrOK(findings, "%s", health.Some(healthy))
}

func (r *redisFacts) judgeNamespace() []health.Finding {
	switch {
	case r.openErr == nil:
		return health.OK.Only("%s, with %s", r.Namespace, count(r.store.Shards(), "shard"))
	case errors.Is(r.openErr, redisstore.ErrNoNamespace):
		return []health.Finding{health.Warning.Finding("Redis has no namespace %q: no node has used it yet, or Redis has lost its data", r.Namespace).
			FixedBy("check --namespace and the database number in --redis, or start the first node with `delayd serve`")}
	case strings.Contains(r.openErr.Error(), "NOPERM"):
		return []health.Finding{health.Problem.Finding("Redis's ACL keeps this user from the namespace %q (%v)", r.Namespace, r.openErr).
			FixedBy("check --namespace, or give the user the rule in docs/guides/redis.md")}
	}
	return []health.Finding{fromText(health.Problem, r.openErr.Error(), "deal with the findings on Redis above, or else see Redis's log")}
}

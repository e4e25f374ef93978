package redisstore

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// maxSections bounds the keys of one run of a script.
const maxSections = 32

// invocation is one run of a script, and then its reply.
type invocation struct {
	// sections have the ops of one target each, and ops has them all.
	sections  [][]*op
	ops       []*op
	sizeBytes int
	// name tells its kept reply from every other.
	name string

	reply []any
	err   error
}

// invocationsOf joins runs of ops into as few invocations as their scripts and
// the bounds allow. Starting a script costs Redis as much as several submits, and 64
// callers spread over 16 shards bring only two to each.
func (s *Store) invocationsOf(runs [][]*op) (invocations []*invocation) {
	open := map[target]*invocation{}
	for _, run := range runs {
		scope := target{script: run[0].script}
		if !s.spansShards {
			scope.shard = run[0].shard
		}
		if open[scope] == nil || !open[scope].hasRoomFor(run) {
			open[scope] = &invocation{}
			invocations = append(invocations, open[scope])
		}
		open[scope].add(run)
	}
	return invocations
}

// canSpanShards reports whether one script may have the keys of several shards.
// A Cluster refuses that, even behind a proxy that makes it look like one server.
func (s *Store) canSpanShards(ctx context.Context) (bool, error) {
	if _, isCluster := s.client.(*redis.ClusterClient); isCluster {
		return false, nil
	}
	keys := make([]string, len(s.shards))
	for i, sh := range s.shards {
		keys[i] = sh.meta()
	}
	err := classify(s.client.Eval(ctx, "return 0", keys).Err())
	if errors.Is(err, ErrUnavailable) {
		return false, err
	}
	return err == nil, nil
}

func (inv *invocation) hasRoomFor(run []*op) bool {
	script := run[0].script
	return script.sectionKeys > 0 && len(inv.sections) < maxSections &&
		len(inv.ops)+len(run) <= script.maxItems && inv.sizeBytes+sizeOf(run) <= maxScriptBytes
}

func (inv *invocation) add(run []*op) {
	inv.sections, inv.ops, inv.sizeBytes = append(inv.sections, run), append(inv.ops, run...), inv.sizeBytes+sizeOf(run)
}

func sizeOf(run []*op) (sizeBytes int) {
	for _, o := range run {
		sizeBytes += o.sizeBytes
	}
	return sizeBytes
}

func (inv *invocation) shard() *shard { return inv.ops[0].shard }

// keys and arguments are laid out as core.lua says.
func (inv *invocation) keys() []string {
	script, count := inv.ops[0].script, allKeys
	if script.sectionKeys > 0 {
		count = script.sectionKeys
	}
	keys := append(make([]string, 0, 1+count*len(inv.sections)), inv.shard().reply(inv.name))
	for _, section := range inv.sections {
		keys = section[0].shard.appendKeys(keys, section[0].topic, count)
	}
	if script.moreKeys != nil {
		keys = append(keys, script.moreKeys(inv.shard())...)
	}
	for _, o := range inv.ops {
		keys = append(keys, o.keys...)
	}
	return keys
}

func (inv *invocation) arguments() []any {
	first := inv.ops[0]
	script := first.script
	args := slices.Grow([]any{first.topic}, len(script.settings)+2*len(inv.sections)+len(inv.ops)*len(first.args))
	if script.sectionKeys > 0 {
		args[0] = script.sectionKeys
	}
	args = append(args, script.settings...)
	for _, section := range inv.sections {
		if script.sectionKeys > 0 {
			args = append(args, section[0].topic, len(section)*len(first.args))
		}
		for _, o := range section {
			args = append(args, o.args...)
		}
	}
	return args
}

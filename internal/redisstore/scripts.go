package redisstore

import (
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// scripts are this package's files in lua/, each with its settings.
type scripts struct {
	submit, replace, reschedule, cancel, remember, expire, purge, sweep *script.Script
	lease, shardStatus, claim, settle, control, takePermits, upgrade    *script.Script
	locate, find, findOverflow, isRemembered, swapNote, gatewaySlot     *script.Script
	// These are for a relay: see revision.go.
	replaceRevision, markRead *script.Script
	// These are for a topic at its quota. They answer for a known id as the plain ones do, but refuse a new one.
	submitKnown, replaceKnown *script.Script
	// These are for messages that are ordered by their queue: see queued.go.
	submitQueued, submitQueuedKnown, bind *script.Script
	// These only read, and then wait until what they have read is durable.
	readDurably, isRememberedDurably *script.Script
}

// maxLookups bounds the ids of a run that looks in every shard, times the shards.
const maxLookups = 4096

func loadScripts(ns *namespace.Client, options Options) *scripts {
	const many = script.MaxItems
	receiptsMs := options.Receipts.Milliseconds()
	return &scripts{
		submit:       ns.Load("submit", many, receiptsMs, true, 0).InSections(keys.ToSubmit).Durably(),
		submitKnown:  ns.Load("submit", many, receiptsMs, false, 0).InSections(keys.ToSubmit).Durably(),
		replace:      ns.Load("replace", many, true).Durably(),
		replaceKnown: ns.Load("replace", many, false).Durably(),
		reschedule:   ns.Load("reschedule", many).Durably(),
		cancel:       ns.Load("cancel", many).InSections(keys.All).Durably(),
		remember:     ns.Load("remember", many).Durably(),
		expire:       ns.Load("expire", many),
		purge:        ns.Load("purge", many).Durably(),
		sweep:        ns.LoadWithKeys("sweep", (*keys.Shard).ForTidy, 1, receiptsMs),

		submitQueued:      loadSubmitQueued(ns, receiptsMs, true),
		submitQueuedKnown: loadSubmitQueued(ns, receiptsMs, false),
		bind:              ns.Load("bind", many, BindingLifetime.Milliseconds()).Durably(),

		lease:       ns.Load("lease", 1, keys.Nodes(ns.Name)),
		shardStatus: ns.LoadWithKeys("shard_status", (*keys.Shard).ForTidy, 1, receiptsMs, record.CeilMs(options.DeadRetention)),
		claim:       ns.Load("claim", 1).Durably(),
		settle:      ns.Load("settle", 1),
		control:     ns.Load("control", 1, maxControls).Durably(),
		takePermits: ns.Load("take_permits", 1),
		swapNote:    ns.Load("swap_note", many, max(options.Receipts, minNoteLifetime).Milliseconds()).Durably(),
		gatewaySlot: ns.Load("gateway_slot", 1, MaxGatewaySlots).Durably(),
		upgrade:     ns.LoadWithKeys("upgrade", (*keys.Shard).ForUpgrade, 1),

		locate:       ns.Load("locate", many).InSections(keys.ToRead),
		find:         loadFind(ns),
		findOverflow: ns.Load("find_overflow", 1),
		isRemembered: ns.Load("is_remembered", many),

		replaceRevision: ns.Load("replace_revision", many).Durably(),
		markRead:        ns.Load("mark_read", 1),

		readDurably:         ns.Load("read", many).InSections(keys.ToRead).Durably(),
		isRememberedDurably: ns.Load("is_remembered", many).Durably(),
	}
}

// loadSubmitQueued returns submit.lua, with every shard in which Redis lets it look for siblings.
func loadSubmitQueued(ns *namespace.Client, receiptsMs int64, hasQuota bool) *script.Script {
	var shards keys.Shards
	if ns.SpansShards() {
		shards = ns.Shards
	}
	var all []string
	for _, sh := range shards {
		all = append(all, sh.ForSiblings()...)
	}
	maxItems := min(maxLookups/max(len(shards), 1), script.MaxItems)
	submit := ns.LoadWithKeys("submit", func(*keys.Shard) []string { return all }, maxItems, receiptsMs, hasQuota, len(shards))
	return submit.InSections(keys.ToSubmit).Durably()
}

// loadFind returns find.lua, one run of which looks in every shard where Redis allows that.
func loadFind(ns *namespace.Client) *script.Script {
	if !ns.SpansShards() {
		return ns.LoadWithKeys("find", (*keys.Shard).ForLookup, script.MaxItems)
	}
	var all []string
	for _, sh := range ns.Shards {
		all = append(all, sh.ForLookup()...)
	}
	return ns.LoadWithKeys("find", func(*keys.Shard) []string { return all }, min(maxLookups/len(ns.Shards), script.MaxItems))
}

// changeOp returns the op for a script that changes a record only if it is still as it was read.
func (s *Store) changeOp(change *script.Script, r *record.Snapshot, args ...any) *script.Op {
	ref := r.StoredRef()
	op := s.ns.Shards.Of(ref).Op(change, r.Topic, append([]any{string(ref), r.Raw}, args...)...)
	op.SizeBytes = 2 * len(r.Raw)
	return op
}

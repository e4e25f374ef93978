package script

import "slices"

// maxSections bounds the keys of one invocation.
const maxSections = 32

// invocation is one run of a script in Redis, and then its reply.
type invocation struct {
	// Each section has the ops of one shard and topic. ops has them all, in the same order.
	sections  [][]*Op
	ops       []*Op
	sizeBytes int
	// id names the key in which the script may keep its reply, in case the client sends it again.
	id string

	reply []any
	err   error
}

// invocationsOf joins sections into as few invocations as their scripts and the bounds allow. Starting
// a script costs Redis as much as several submits, and 64 callers spread over 16 shards bring only
// two to each.
func (r *Runner) invocationsOf(sections [][]*Op) (invocations []*invocation) {
	filling := map[target]*invocation{}
	for _, section := range sections {
		key := target{script: section[0].Script}
		if !r.spansShards {
			key.shard = section[0].Shard
		}
		if filling[key] == nil || !filling[key].hasRoomFor(section) {
			filling[key] = &invocation{}
			invocations = append(invocations, filling[key])
		}
		filling[key].add(section)
	}
	return invocations
}

func (inv *invocation) hasRoomFor(section []*Op) bool {
	script := section[0].Script
	return script.sectionKeys > 0 && len(inv.sections) < maxSections &&
		len(inv.ops)+len(section) <= script.MaxItems && inv.sizeBytes+sizeOf(section) <= MaxBytes
}

func (inv *invocation) add(section []*Op) {
	inv.sections, inv.ops = append(inv.sections, section), append(inv.ops, section...)
	inv.sizeBytes += sizeOf(section)
}

func sizeOf(section []*Op) (sizeBytes int) {
	for _, o := range section {
		sizeBytes += o.SizeBytes
	}
	return sizeBytes
}

func (inv *invocation) shard() *Shard { return inv.ops[0].Shard }

// keys and arguments are laid out as core.lua says.
func (inv *invocation) keys() []string {
	script, count := inv.ops[0].Script, len(inv.shard().Keys)
	if script.sectionKeys > 0 {
		count = script.sectionKeys
	}
	// The reply's key doesn't exist yet, which matters while a slot migrates. Redis would fail a script
	// halfway if it emptied a key and wrote it again, but with a key missing it runs nothing (TRYAGAIN).
	keys := append(make([]string, 0, 1+count*len(inv.sections)), inv.shard().ReplyPrefix+inv.id)
	for _, section := range inv.sections {
		keys = section[0].Shard.appendKeys(keys, section[0].Topic, count)
	}
	if script.moreKeys != nil {
		keys = append(keys, script.moreKeys(inv.shard())...)
	}
	for _, o := range inv.ops {
		keys = append(keys, o.Keys...)
	}
	return keys
}

func (inv *invocation) arguments() []any {
	first := inv.ops[0]
	script := first.Script
	args := slices.Grow([]any{first.Topic}, len(script.settings)+2*len(inv.sections)+len(inv.ops)*len(first.Args))
	if script.sectionKeys > 0 {
		args[0] = script.sectionKeys
	}
	args = append(args, script.settings...)
	for _, section := range inv.sections {
		if script.sectionKeys > 0 {
			args = append(args, section[0].Topic, len(section)*len(first.Args))
		}
		for _, o := range section {
			args = append(args, o.Args...)
		}
	}
	return args
}

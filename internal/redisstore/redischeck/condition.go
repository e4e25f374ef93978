package redischeck

import (
	"fmt"
)

// These are fractions of a limit. The second is below 1 because a full Redis's use hovers around it.
const (
	nearlyFull = 0.8
	full       = 0.98
)

// Judge returns what [Inspect] finds in the master's settings, and what is amiss with its state just now.
func (m *Master) Judge(needs Needs) []Finding {
	findings := m.judgeSettings(needs)
	add := func(subject Subject, halting bool, format string, args ...any) {
		findings = append(findings, Finding{Subject: subject, BlocksWrites: halting, Text: m.Name + " " + fmt.Sprintf(format, args...)})
	}
	if m.info.Text("role") == "slave" {
		add(Kind, true, "is a replica, which takes no writes; give --redis the master, or the sentinels as redis+sentinel://")
	}
	if evicted := m.info.Number("evicted_keys"); evicted > 0 {
		add(Eviction, false, "has evicted %d keys since it started, and any of delayd's among them are lost; "+
			"check for missing messages, and clear the count with CONFIG RESETSTAT", evicted)
	}
	if m.info.Text("aof_last_write_status") == "err" {
		add(Persistence, true, "can't write its append-only file, and so refuses writes; free or repair its disk")
	}
	if m.info.Text("rdb_last_bgsave_status") == "err" {
		add(Persistence, true, "failed to save its last snapshot, after which it refuses writes by default; "+
			"see its log for the cause, and then run BGSAVE")
	}
	if clients, limit := m.info.Number("connected_clients"), m.info.Number("maxclients"); reaches(nearlyFull, clients, limit) {
		add(Headroom, false, "has %d of its %d connections in use; raise maxclients", clients, limit)
	}

	used, limit := m.space()
	switch host := m.info.Number("total_system_memory"); {
	case !m.Reports(Headroom):
	case m.info.IsKvrocks():
		if reaches(nearlyFull, used, limit) {
			add(Headroom, reaches(full, used, limit), "uses %s, and a full disk stops deliveries too; free some, or give it a larger one", m.Usage())
		}
	case limit == 0:
		add(Headroom, false, "uses %s, so the kernel may kill it before it refuses a submit; set maxmemory below its host's memory", m.Usage())
	case reaches(full, used, limit):
		add(Headroom, true, "is full, at %s, so submits are refused while deliveries go on; "+
			"raise maxmemory, or cancel messages and purge dead letters", m.Usage())
	case reaches(nearlyFull, used, limit):
		add(Headroom, false, "uses %s, and refuses submits when it is full; raise maxmemory, or bound the backlog with --max-waiting", m.Usage())
	case host > 0 && limit >= host:
		add(Headroom, false, "has a maxmemory of %s on a host with %s, so the kernel may kill it first; lower maxmemory", size(limit), size(host))
	}
	return findings
}

// Usage says how much of its room the server has used.
func (m *Master) Usage() string {
	used, limit := m.space()
	if limit == 0 {
		return size(used) + " with no limit"
	}
	medium := "memory"
	if m.info.IsKvrocks() {
		medium = "disk"
	}
	return fmt.Sprintf("%s of %s of %s (%d%%)", size(used), size(limit), medium, used*100/limit)
}

// space returns bytes. Redis doesn't count the buffers of its replicas and its append-only file
// against its limit.
func (m *Master) space() (used, limit int64) {
	if m.info.IsKvrocks() {
		return m.info.Number("used_disk_size"), m.info.Number("disk_capacity")
	}
	return m.info.Number("used_memory") - m.info.Number("mem_not_counted_for_evict"), m.info.Number("maxmemory")
}

func reaches(fraction float64, used, limit int64) bool {
	return limit > 0 && float64(used) >= fraction*float64(limit)
}

func size(bytes int64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

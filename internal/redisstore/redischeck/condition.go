package redischeck

import (
	"fmt"
	"strconv"
)

// The shares of a limit from which it is worth a warning, and counts as reached. A full Redis hovers about its limit.
const (
	nearlyFull = 0.8
	full       = 0.98
)

// Judge returns what [Inspect] finds in the master's settings, and what is amiss with its state just now.
func (m *Master) Judge(needs Needs) []Finding {
	findings := m.judgeSettings(needs)
	add := func(subject Subject, halting bool, format string, args ...any) {
		findings = append(findings, Finding{Subject: subject, Halting: halting, Text: m.Name + " " + fmt.Sprintf(format, args...)})
	}
	if m.info["role"] == "slave" {
		add(Kind, true, "is a replica, which takes no writes; give --redis the master, or the sentinels as redis+sentinel://")
	}
	if evicted := m.number("evicted_keys"); evicted > 0 {
		add(Eviction, false, "has evicted %d keys since it started, and any of delayd's among them are lost; "+
			"check for missing messages, and clear the count with CONFIG RESETSTAT", evicted)
	}
	if m.info["aof_last_write_status"] == "err" {
		add(Persistence, true, "can't write its append-only file, and so refuses writes; free or repair its disk")
	}
	if m.info["rdb_last_bgsave_status"] == "err" {
		add(Persistence, true, "failed to save its last snapshot, after which it refuses writes by default; "+
			"see its log for the cause, and then run BGSAVE")
	}
	if clients, limit := m.number("connected_clients"), m.number("maxclients"); reaches(nearlyFull, clients, limit) {
		add(Headroom, false, "has %d of its %d connections in use; raise maxclients", clients, limit)
	}

	used, limit := m.space()
	switch host := m.number("total_system_memory"); {
	case !m.Reports(Headroom):
	case m.IsKvrocks():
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
	if m.IsKvrocks() {
		medium = "disk"
	}
	return fmt.Sprintf("%s of %s of %s (%d%%)", size(used), size(limit), medium, used*100/limit)
}

// space is in bytes. Redis leaves the buffers of its replicas and its append-only file out of what it holds against the limit.
func (m *Master) space() (used, limit int64) {
	if m.IsKvrocks() {
		return m.number("used_disk_size"), m.number("disk_capacity")
	}
	return m.number("used_memory") - m.number("mem_not_counted_for_evict"), m.number("maxmemory")
}

// number is zero for a field that the server leaves out.
func (m *Master) number(field string) int64 {
	n, _ := strconv.ParseInt(m.info[field], 10, 64)
	return n
}

func reaches(share float64, used, limit int64) bool {
	return limit > 0 && float64(used) >= share*float64(limit)
}

func size(bytes int64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

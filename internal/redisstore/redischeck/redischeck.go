// Package redischeck tells whether a Redis is set up to keep messages safe. A node and an import check
// its settings with [Inspect]. "delayd doctor" also checks its state, with [Survey] and [Master.Judge].
package redischeck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
)

// Needs is what a node asks of Redis.
type Needs struct {
	Durability    durability.Level
	AllowEviction bool
}

// Subject is what a [Finding] is about.
type Subject int

// The subjects.
const (
	// Kind is the server's version and role.
	Kind Subject = iota
	Eviction
	Persistence
	// Headroom is how much of its memory, disk and connections is left.
	Headroom
)

// Finding is something amiss with one master.
type Finding struct {
	Subject Subject
	// Fatal says that a node must not start with it.
	Fatal bool
	// BlocksWrites says that a node may start, but takes no message while it lasts.
	BlocksWrites bool
	// Text gives the cause and, after the first semicolon, the fix.
	Text string
}

// Inspect checks every master's settings by its INFO, which hosted services allow even where they
// block CONFIG. With an error, it still returns the findings of those that answered.
func Inspect(ctx context.Context, client redis.UniversalClient, needs Needs) (findings []Finding, err error) {
	masters, err := eachMaster(ctx, client, (*Master).readInfo)
	for _, m := range masters {
		findings, err = append(findings, m.judgeSettings(needs)...), cmp.Or(err, m.Err)
	}
	return findings, err
}

func (m *Master) judgeSettings(needs Needs) []Finding {
	if m.info.IsKvrocks() {
		return judgeKvrocks(m.info, m.settings)
	}
	return judge(m.Name, m.info, needs, m.inCluster)
}

// judge checks the settings of a Redis or Valkey. A field that the server leaves out is no fault.
func judge(name string, info connect.Info, needs Needs, wantCluster bool) (findings []Finding) {
	add := func(subject Subject, fatal bool, format string, args ...any) {
		findings = append(findings, Finding{Subject: subject, Fatal: fatal, Text: name + " " + fmt.Sprintf(format, args...)})
	}
	switch mode := cmp.Or(info.Text("redis_mode"), info.Text("server_mode")); {
	case mode == "sentinel":
		add(Kind, true, "is a sentinel; write the URL as redis+sentinel://HOST:PORT?master_name=NAME")
	case mode == "cluster" && !wantCluster:
		add(Kind, true, "is part of a Cluster; write the URL as redis+cluster://HOST:PORT")
	}

	switch version := info.Text("redis_version"); {
	case older(version, 6, 2):
		add(Kind, true, "is version %s, which lacks commands that delayd needs; use Redis 6.2 or later, or Valkey", version)
	case needs.Durability.Fsync && older(version, 7, 2):
		add(Kind, true, "is version %s, which can't confirm an fsync; use Redis 7.2 or later, or Valkey, "+
			"or set appendfsync always and leave fsync out of --durability", version)
	}

	const setNoEviction = "set maxmemory-policy noeviction"
	switch policy := info.Text("maxmemory_policy"); {
	case strings.HasPrefix(policy, "allkeys-") && needs.AllowEviction:
		add(Eviction, false, "has the eviction policy %s, and will delete messages when it is full; %s", policy, setNoEviction)
	case strings.HasPrefix(policy, "allkeys-"):
		add(Eviction, true, "has the eviction policy %s, which deletes messages when it is full; %s, "+
			"or accept that with --allow-eviction", policy, setNoEviction)
	case strings.HasPrefix(policy, "volatile-"):
		add(Eviction, false, "has the eviction policy %s, which deletes no message when it is full, "+
			"but may forget which queue an order key goes to; %s", policy, setNoEviction)
	}

	switch {
	case info.Text("aof_enabled") != "0":
	case needs.Durability.Fsync:
		add(Persistence, true, "has no append-only file, which --durability needs for fsync; set appendonly yes")
	default:
		add(Persistence, false, "has no append-only file, so a restart loses every message since its last snapshot, "+
			"if it takes any, and its replicas then copy that loss; set appendonly yes")
	}

	if replicas, err := strconv.Atoi(info.Text("connected_slaves")); err == nil && replicas < needs.Durability.Replicas {
		findings = append(findings, Finding{Subject: Persistence, BlocksWrites: true, Text: fmt.Sprintf(
			"%s has %d replicas, and --durability asks for %d, so nothing is accepted or sent; start the replicas, or lower --durability",
			name, replicas, needs.Durability.Replicas)})
	}
	return findings
}

func older(version string, major, minor int) bool {
	var own [2]int
	_, err := fmt.Sscanf(version, "%d.%d", &own[0], &own[1])
	return err == nil && slices.Compare(own[:], []int{major, minor}) < 0
}

// judgeKvrocks checks the settings of a Kvrocks, which are nil if it refused to show them. Set-ups that
// can't work at all are refused by durability.CheckServer.
func judgeKvrocks(info connect.Info, settings map[string]string) (findings []Finding) {
	add := func(subject Subject, fatal bool, format string, args ...any) {
		findings = append(findings, Finding{Subject: subject, Fatal: fatal, Text: "Kvrocks " + fmt.Sprintf(format, args...)})
	}
	isLimit := func(value string) bool { return value != "" && value != "0" }

	if version := info.Text("kvrocks_version"); older(version, 2, 14) {
		add(Kind, true, "is version %s, whose transactions delayd has not been tested with; use 2.14 or later", version)
	}
	if settings == nil {
		add(Persistence, false, "shows its settings only to its administrator; check yourself that "+
			"it has rocksdb.write_options.disable_wal no, and rocksdb.write_options.write_batch_max_bytes 0")
	}
	if settings["rocksdb.write_options.disable_wal"] == "yes" {
		add(Persistence, true, "keeps no write-ahead log, so a crash loses messages and damages others; set rocksdb.write_options.disable_wal no")
	}
	if isLimit(settings["rocksdb.write_options.write_batch_max_bytes"]) {
		add(Persistence, true, "limits the size of a write, and would store half of a larger change; set rocksdb.write_options.write_batch_max_bytes 0")
	}
	if isLimit(info.Text("max_db_size")) {
		add(Headroom, false, "has a max-db-size, at which it stops deliveries too, so the backlog can't drain; "+
			"set it to 0, and bound the backlog with a quota")
	}
	return findings
}

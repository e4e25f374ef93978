package redischeck

import (
	"fmt"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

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

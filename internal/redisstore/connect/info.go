package connect

import (
	"strconv"
	"strings"
)

// Info is a reply to INFO. It is searched in place, not parsed into a map, because one comes with
// each pipeline of writes.
type Info string

// Text returns a field's value, or "" if the server leaves the field out.
func (i Info) Text(field string) string {
	_, rest, _ := strings.Cut(string(i), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSuffix(value, "\r")
}

// Number returns a field's value, or zero if the server leaves the field out.
func (i Info) Number(field string) int64 {
	n, _ := strconv.ParseInt(i.Text(field), 10, 64)
	return n
}

// RunID identifies the server's process. It changes with a restart or a failover.
func (i Info) RunID() string { return i.Text("run_id") }

// IsKvrocks reports whether the server is Apache Kvrocks, which calls itself Redis 4.0.
func (i Info) IsKvrocks() bool { return i.Text("kvrocks_version") != "" }

// Replica is a master's view of one of its replicas.
type Replica struct {
	// Offset is how much of the replication stream it has confirmed: zero until it has loaded its copy.
	Offset int64
	// SilentSeconds is how long ago the master last heard from it.
	SilentSeconds int64
}

// Replicas returns those that have been sent a full copy. WAIT counts no others.
func (i Info) Replicas() (online []Replica) {
	for n := range i.Number("connected_slaves") {
		line := i.Text("slave" + strconv.FormatInt(n, 10)) // ip=10.0.0.2,port=6379,state=online,offset=42,lag=0
		fields := Info("\n" + strings.ReplaceAll(strings.ReplaceAll(line, ",", "\n"), "=", ":"))
		if fields.Text("state") == "online" {
			online = append(online, Replica{Offset: fields.Number("offset"), SilentSeconds: fields.Number("lag")})
		}
	}
	return online
}

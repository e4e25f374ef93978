package redisstore

import (
	"strconv"
	"strings"
)

// info is a reply to INFO. It is searched in place, since one comes with each pipeline of writes.
type info string

// text is empty for a field that the server leaves out.
func (i info) text(field string) string {
	_, rest, _ := strings.Cut(string(i), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSuffix(value, "\r")
}

// number is zero for a field that the server leaves out.
func (i info) number(field string) int64 {
	n, _ := strconv.ParseInt(i.text(field), 10, 64)
	return n
}

// replica is a master's view of one of its replicas.
type replica struct {
	// offset is how much of the stream it has confirmed. It is zero until it has loaded its first copy.
	offset int64
	// silentSeconds is how long ago the master last heard from it.
	silentSeconds int64
}

// replicas returns those that have been sent a full copy. WAIT counts no others.
func (i info) replicas() (online []replica) {
	for n := range i.number("connected_slaves") {
		line := i.text("slave" + strconv.FormatInt(n, 10)) // ip=10.0.0.2,port=6379,state=online,offset=42,lag=0
		fields := info("\n" + strings.ReplaceAll(strings.ReplaceAll(line, ",", "\n"), "=", ":"))
		if fields.text("state") == "online" {
			online = append(online, replica{offset: fields.number("offset"), silentSeconds: fields.number("lag")})
		}
	}
	return online
}

// Package mqclient sets up rocketmq-client-go, for the commands that read topics with it.
package mqclient

import (
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/remoting"
)

// Resolver turns name servers, each written as host:port, into the argument of
// the library's WithNsResolver options. Unlike its own resolvers this takes
// host names, and it refuses an empty list, for which the library would ask a
// web server on the internet.
func Resolver(nameServers []string) (primitive.NsResolver, error) {
	if err := remoting.CheckAddresses(nameServers); err != nil {
		return nil, err
	}
	addrs := make([]string, len(nameServers))
	for i, addr := range nameServers {
		// The library insists on an IP address unless it sees this prefix,
		// which it strips before it dials. No HTTP is spoken.
		addrs[i] = "http://" + addr
	}
	return primitive.NewPassthroughResolver(addrs), nil
}

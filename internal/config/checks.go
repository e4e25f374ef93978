package config

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/redisstore/connect"
)

// CheckListen accepts an address to listen on.
func CheckListen(addr string) error {
	host, port, splitErr := net.SplitHostPort(addr)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || strings.ContainsAny(host, " /@") {
		return fmt.Errorf("%.80q is not HOST:PORT; write it as %s, or as :7480 for every interface", addr, DefaultListen)
	}
	return nil
}

func checkRedis(redisURL string) error {
	client, err := connect.Open(redisURL) // dials nothing
	if err != nil {
		return err
	}
	return client.Close()
}

// nameShape is narrow, because a cluster's name is part of keys in Redis, and of CLUSTER/BROKER.
var nameShape = regexp.MustCompile(`^[\w.-]{1,64}$`)

// checkName accepts a destination's name. It doesn't quote it, since it may be a URL with a secret.
func checkName(name string) error {
	if !nameShape.MatchString(name) {
		return fmt.Errorf("a destination goes by a name of 1 to 64 ASCII letters, digits and _ . -; its address goes under %s",
			anyKind(sectionOf))
	}
	return nil
}

// anyKind names every kind of destination for an error, as in "clusters or webhooks".
func anyKind(describe func(destination.Kind) string) string {
	var words []string
	for _, kind := range destination.Kinds() {
		words = append(words, describe(kind))
	}
	return strings.Join(words, " or ")
}

func sectionOf(kind destination.Kind) string { return kind.Section }

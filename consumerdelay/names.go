package consumerdelay

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// inNamespace gives a topic's or a group's name on the broker, under consumer.WithNamespace.
func (s *settings) inNamespace(name string) string {
	if s.namespace == "" {
		return name
	}
	return s.namespace + "%" + name
}

func (s *settings) retryTopic() string { return protocol.RetryPrefix + s.group }

// clientID has the form that RocketMQ's clients use, so that strategies can tell
// a member's room from its address. By default no two consumers have the same,
// even in containers that share an address and a process id.
func clientID(instance, unit string) string {
	if instance == "" || instance == "DEFAULT" {
		instance = fmt.Sprintf("%d#%.8s", os.Getpid(), rand.Text())
	}
	return strings.TrimSuffix(localIP()+"@"+instance+"@"+unit, "@")
}

func localIP() string {
	addrs, _ := net.InterfaceAddrs() // With none, loopback will do.
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "127.0.0.1"
}

// nameServers asks the resolver, and returns each address as host:port. Users of rocketmq-client-go
// write a host's name after http://, and may put several addresses between semicolons.
func (s *settings) nameServers() (addrs []string) {
	for addr := range strings.SplitSeq(strings.Join(s.resolver.Resolve(), ";"), ";") {
		addr = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(addr), "http://"), "https://")
		if addr != "" {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

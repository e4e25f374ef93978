package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
)

const maxGatewayUsers = setting.MaxItems

// Gateway stands in for a RocketMQ cluster's name server. With no Listen, it is off.
type Gateway struct {
	Listen, Advertise string
	// Cluster is the RocketMQ cluster that it stands in front of.
	Cluster string

	users []gatewayUser
}

// gatewayUser is an entry of the config file's gateway-users section.
type gatewayUser struct {
	setting.Origin
	accessKey, secretKey string
}

func (u *gatewayUser) keys() []setting.Key {
	return []setting.Key{
		{Name: "access-key", Value: setting.Text(&u.accessKey, setting.NotEmpty), Required: true, Secret: true},
		{Name: "secret-key", Value: setting.Text(&u.secretKey, setting.NotEmpty), Required: true, Secret: true},
	}
}

func (g *Gateway) addFlags(flags *pflag.FlagSet) {
	flags.Var(setting.Text(&g.Listen, checkGatewayListen), "gateway-listen",
		"turn on the gateway at this `ADDR`, which RocketMQ clients take as their name server")
	flags.Var(setting.Text(&g.Advertise, checkAdvertised), "gateway-advertise",
		"`HOST` at which clients reach the gateway, if that is a balancer or a NAT; by default the address that each one dialled")
}

func checkGatewayListen(addr string) error {
	if CheckListen(addr) != nil {
		return fmt.Errorf("%.80q is not HOST:PORT; write it as 127.0.0.1:9877, or as :9877 for every interface", addr)
	}
	return nil
}

func checkAdvertised(host string) error {
	switch ip, err := netip.ParseAddr(host); {
	case ip.IsUnspecified():
		return fmt.Errorf("no client can dial %s; give a name or an address of this node, or leave it out", host)
	case err != nil && (host == "*" || !hostShape.MatchString(host)):
		return fmt.Errorf("%.80q is not a host; write one name or IP address, with no port, since the ports follow --gateway-listen", host)
	}
	return nil
}

func (g *Gateway) readUsers(section *yaml.Node) error {
	return setting.ReadList(section, maxGatewayUsers, "user", "access-key", func(node *yaml.Node) (err error) {
		var u gatewayUser
		u.Origin, err = setting.ReadKeys(node, node.Line, u.keys())
		g.users = append(g.users, u)
		return err
	})
}

// Users returns the secret keys of the file's gateway-users, by their access keys.
func (g *Gateway) Users() map[string]string {
	secrets := map[string]string{}
	for _, u := range g.users {
		secrets[u.accessKey] = u.secretKey
	}
	return secrets
}

// IsExposed reports whether the gateway is on, and other machines can reach it.
func (g *Gateway) IsExposed() bool { return g.Listen != "" && !access.IsLoopback(g.Listen) }

// GatewayNeedsACL reports whether the gateway may serve only brokers that have ACL. Beyond loopback,
// that is its authentication, as tokens are the API's.
func (s *Server) GatewayNeedsACL() bool { return s.Gateway.IsExposed() && !s.AllowUnauthenticated }

// GuardOptions returns the options of the gateway's guard, less the logger. The gateway must be on,
// and the settings valid.
func (s *Server) GuardOptions() (guard.Options, error) {
	routing := s.Routing()
	cluster := routing.Cluster(routing.Gateway.Cluster)
	dialer, err := cluster.Login.Dialer()
	return guard.Options{
		NameServers: cluster.NameServers, Dialer: dialer, Users: s.Gateway.Users(), RequireACL: s.GatewayNeedsACL(),
		Delivers: destination.LeadsTo(routing.Routes, routing.Gateway.Cluster),
	}, err
}

func (g *Gateway) validate() error {
	if g.Listen == "" && (g.Advertise != "" || g.Cluster != "" || g.users != nil) {
		return errors.New("the gateway has settings, but no address; add --gateway-listen HOST:PORT, or remove them")
	}
	lines := map[string]int{}
	for _, u := range g.users {
		if first, taken := lines[u.accessKey]; taken {
			return setting.ErrorAt(u.LineOf("access-key"), "the user on line %d has the same access-key; keep one of them", first)
		}
		lines[u.accessKey] = u.LineOf("access-key")
	}
	return nil
}

func (r *Routing) validateGateway() error {
	clusters := r.clusters()
	switch {
	case r.Gateway.Listen == "":
		return nil
	case len(clusters) == 0:
		return errors.New("--gateway-listen stands in front of RocketMQ, and no RocketMQ is set; " +
			"add --rocketmq HOST:9876, with --webhook-topics '*' if every delayed message is for the webhook")
	case r.Gateway.Cluster == "":
		return fmt.Errorf("there are several clusters; name the gateway's with --gateway-cluster: %s", strings.Join(clusters, ", "))
	case !slices.Contains(clusters, r.Gateway.Cluster):
		return fmt.Errorf("--gateway-cluster: %w", unknownName("cluster", r.Gateway.Cluster, clusters))
	}
	for _, name := range clusters {
		if nameServers := r.Cluster(name).NameServers; slices.ContainsFunc(nameServers, r.Gateway.IsAt) {
			return fmt.Errorf("the gateway at %s is itself among the name servers of %s (%s), so every request would go round for ever; "+
				"give delayd RocketMQ's own name servers, and only your clients the gateway's address",
				r.Gateway.Listen, name, strings.Join(nameServers, ", "))
		}
	}
	return nil
}

// validateGatewayAccess refuses an exposed gateway that has no login: either its brokers have no ACL,
// or they would refuse all that it delivers.
func (s *Server) validateGatewayAccess(r *Routing) error {
	cluster := r.Cluster(r.Gateway.Cluster)
	if !s.GatewayNeedsACL() || cluster == nil {
		return nil
	}
	if dialer, _ := cluster.Login.Dialer(); dialer.Credentials.AccessKey != "" { // validateDestinations has reported any error.
		return nil
	}
	return s.CheckExposed("--gateway-listen", s.Gateway.Listen,
		"turn on RocketMQ's ACL and give --rocketmq-access-key and --rocketmq-secret-key, listen on 127.0.0.1")
}

// IsAt reports whether HOST:PORT plainly names the gateway. What takes DNS to tell, a running
// gateway finds out by asking its name servers.
func (g *Gateway) IsAt(addr string) bool {
	ownHost, ownPort, _ := net.SplitHostPort(g.Listen) // A malformed address has no port.
	host, port, _ := net.SplitHostPort(addr)
	if port != ownPort || port == "0" {
		return false
	}
	everywhere := ownHost == "" || net.ParseIP(ownHost).IsUnspecified()
	plain := func(host string) string { return strings.Replace(strings.ToLower(host), "localhost", "127.0.0.1", 1) }
	return everywhere && access.IsLoopback(addr) || plain(host) == plain(ownHost) || g.Advertise != "" && plain(host) == plain(g.Advertise)
}

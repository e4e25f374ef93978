package destination

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/topology"
)

// RocketMQ is the settings of a RocketMQ cluster.
type RocketMQ struct {
	NameServers []string
	Room        string
	Timeout     time.Duration
	Login       Login
}

func rocketMQKind(flags *RocketMQ) Kind {
	return Kind{
		Name: "rocketmq", Section: "clusters", Title: "RocketMQ", Noun: "cluster", Example: "HOST:9876",
		Flags: flags, RouteKeys: rocketMQRouteKeys,
		New:    func() Settings { return new(RocketMQ) },
		Survey: surveyClusters,
	}
}

// Keys implements [Settings].
func (r *RocketMQ) Keys() []setting.Key {
	return append([]setting.Key{
		{Name: "name-servers", Value: distinctNameServers(&r.NameServers), Required: true,
			Flag: "rocketmq", Usage: "name servers of RocketMQ, as `ADDR[,ADDR]`",
			FlagValue: NameServerList(&r.NameServers)},
		{Name: "room", Value: setting.Text(&r.Room, setting.CheckNamedRoom)},
		{Name: "timeout", Value: setting.Duration(&r.Timeout, time.Millisecond),
			Flag: "rocketmq-timeout", Usage: "give up on a send to a broker after this `DURATION`"},
	}, r.Login.keys()...)
}

// NameServerList is a flag for name servers, which it stores as host:port. It can be repeated.
func NameServerList(target *[]string) pflag.Value {
	var given []string // apart from *target, which may start out with a default
	return setting.New(target, setting.ListType, func(text string) ([]string, error) {
		addrs, err := remoting.ParseAddresses(text)
		given = append(given, addrs...)
		return given, err
	}, withCommas)
}

// distinctNameServers is the list in a cluster's entry, which has at least one, and none twice.
func distinctNameServers(target *[]string) pflag.Value {
	return setting.New(target, setting.ListType, func(text string) ([]string, error) {
		addrs, err := remoting.ParseAddresses(text)
		if err != nil {
			return nil, err
		}
		return setting.SplitDistinct(withCommas(addrs), setting.NotEmpty)
	}, withCommas)
}

func withCommas(items []string) string { return strings.Join(items, ",") }

// Validate checks the settings together.
func (r *RocketMQ) Validate() error {
	_, err := r.Login.Dialer()
	return err
}

// RocketMQRoute is what a route says of its clusters.
type RocketMQRoute struct {
	rocketmq.Options
	Selectors Selectors
}

func rocketMQRouteKeys(route *Route) []setting.Key {
	r := &route.RocketMQ
	return []setting.Key{
		{Name: "selector", Value: selectors(&r.Selectors)},
		{Name: "rooms", Value: setting.Distinct(&r.Rooms, setting.CheckNamedRoom)},
		{Name: "locality", Value: setting.Choice(&r.Locality, map[string]topology.Policy{
			"room-first": topology.RoomFirst, "region-first": topology.RegionFirst, "all": topology.All,
		})},
		{Name: "balance", Value: setting.Choice(&r.Listed, map[string]bool{"share": false, "listed": true})},
		{Name: "on-failure", Value: setting.Choice(&r.Move, map[string]bool{"wait": false, "move": true})},
		{Name: "max-wait", Value: setting.Duration(&r.MaxWait, time.Millisecond)},
	}
}

// Validate checks the route's keys together.
func (r *Route) Validate() error {
	switch byRoom := r.RocketMQ.Selectors.MachineRoom; {
	case byRoom && r.RocketMQ.Rooms == nil:
		return setting.ErrorAt(r.LineOf("selector"), "selector: machine-room needs its rooms; add `rooms: [ROOM, ROOM]`")
	case !byRoom && r.RocketMQ.Rooms != nil:
		return setting.ErrorAt(r.LineOf("rooms"), "rooms is for the selector machine-room; add that to `selector`, or remove rooms")
	}
	return nil
}

// Login says how to connect to a RocketMQ cluster. It is a command's flags, or part of a cluster's entry in the file.
type Login struct {
	accessKey, secretKey string
	tls                  tlsMode
	ca                   string
}

type tlsMode int

const (
	tlsOff tlsMode = iota
	tlsVerify
	tlsUnverified
)

// keys take the flags' defaults in pairs: the access key goes with the secret key, and tls with ca.
func (l *Login) keys() []setting.Key {
	modes := map[string]tlsMode{"off": tlsOff, "verify": tlsVerify, "unverified": tlsUnverified}
	return []setting.Key{
		{Name: "access-key", Value: setting.Text(&l.accessKey, setting.NotEmpty), Secret: true, Unless: "secret-key",
			Flag: "rocketmq-access-key", Usage: "access `KEY` for RocketMQ's ACL"},
		{Name: "secret-key", Value: setting.Text(&l.secretKey, setting.NotEmpty), Secret: true, Unless: "access-key",
			Flag: "rocketmq-secret-key", Usage: "secret `KEY` for RocketMQ's ACL"},
		{Name: "tls", Value: setting.Choice(&l.tls, modes),
			Flag: "rocketmq-tls", Usage: "`MODE` of TLS to RocketMQ: off, verify, or unverified, which takes any certificate"},
		{Name: "ca", Value: setting.Text(&l.ca, setting.NotEmpty), Unless: "tls",
			Flag: "rocketmq-ca", Usage: "PEM `FILE` of the authorities that verify RocketMQ, in the place of the system's"},
	}
}

// AddFlags declares the login's flags, for a command that reads from RocketMQ itself.
func (l *Login) AddFlags(flags *pflag.FlagSet) { setting.AddFlags(flags, l.keys()...) }

// Dialer checks the settings together, and reads the file of authorities.
func (l *Login) Dialer() (dialer remoting.Dialer, err error) {
	dialer.Credentials = remoting.Credentials{AccessKey: l.accessKey, SecretKey: l.secretKey}
	switch {
	case (l.accessKey == "") != (l.secretKey == ""):
		return dialer, errors.New("RocketMQ's access-key and secret-key go together; give both")
	case l.ca != "" && l.tls != tlsVerify:
		return dialer, errors.New("RocketMQ's ca would not be used; set its tls to verify")
	case l.ca != "":
		dialer.TLS, err = setting.Trusting(l.ca)
		if err != nil {
			return dialer, fmt.Errorf("RocketMQ's ca: %w", err)
		}
	case l.tls != tlsOff:
		dialer.TLS = &tls.Config{InsecureSkipVerify: l.tls == tlsUnverified} //nolint:gosec // It was asked for by name.
	}
	return dialer, nil
}

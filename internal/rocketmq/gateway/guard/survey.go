package guard

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// ACL is a version of RocketMQ's access control.
type ACL int

// ACL 1.0 is in releases up to 5.3.2, and 2.0 in those from 5.3.0.
const (
	NoACL ACL = iota
	ACL1
	ACL2
)

func (a ACL) String() string { return [...]string{"no ACL", "ACL 1.0", "ACL 2.0"}[a] }

// A survey is what the guard has found out about one broker.
type survey struct {
	broker string
	acl    ACL
	// takesProxyLine says that the broker can be told a client's address.
	takesProxyLine bool
	limits         Limits
	// loginRefused is the broker's refusal of delayd's own login, or nil.
	loginRefused error
	// unsafe says why the broker must not be served, and the fix. It is nil if it may be.
	unsafe error
}

// trustsOurAddress reports whether the broker's ACL may take the gateway's address for the client's.
// With ACL 1.0 a PROXY line is no assurance: release 5.1.3 takes one, and its ACL ignores it.
func (s *survey) trustsOurAddress() bool { return s.acl == ACL1 }

func (g *Guard) survey(ctx context.Context, peer Peer, maxAge time.Duration) (*survey, error) {
	s, err := g.surveys.get(ctx, peer.BrokerAddr, maxAge, func(ctx context.Context) (*survey, time.Duration, error) {
		s, err := g.makeSurvey(ctx, peer.Broker, route{brokerAddr: peer.BrokerAddr})
		if err != nil {
			return nil, 0, err
		}
		g.logChanges(g.surveys.last(peer.BrokerAddr), s)
		return s, MaxAge, nil
	})
	if err != nil {
		return nil, fmt.Errorf("delayd can't ask the broker %s about its ACL: %w", peer.Broker, err)
	}
	return s, nil
}

// makeSurvey changes nothing on the broker. It starts by asking for the broker's settings without a
// login, which every ACL refuses unless a whitelist lets the request through.
func (g *Guard) makeSurvey(ctx context.Context, name string, to route) (*survey, error) {
	s, getSettings := &survey{broker: name}, &protocol.Frame{Code: protocol.RequestBrokerConfig}
	response, err := g.call(ctx, to, getSettings)
	if err != nil {
		return nil, err
	}
	open := response.Code != protocol.CodeNoPermission
	if !open {
		s.acl = aclThatSaid(response.Remark)
		if response, err = g.callAsDelayd(ctx, to, getSettings); err != nil {
			return nil, err
		}
	}
	var config settings
	switch response.Code {
	case protocol.CodeSuccess:
		config = parseSettings(response.Body)
	case protocol.CodeNoPermission:
		if refusesLogin(response.Remark) {
			s.loginRefused = unexpected(response)
		}
	case protocol.CodeUnsupported:
	default:
		return nil, unexpected(response)
	}
	s.limits = config.limits()

	// Releases before 5.0, which have no timer, log an exception for a PROXY line, so spare them the try.
	if config == nil || config["timerWheelEnable"] != "" {
		if s.takesProxyLine, err = g.tryProxyLine(ctx, to); err != nil {
			return nil, err
		}
	}
	if open {
		if s.acl, err = g.aclBehindWhitelist(ctx, to, config, s.takesProxyLine); err != nil {
			return nil, err
		}
	}
	s.unsafe = g.judge(s, open)
	return s, nil
}

// aclThatSaid tells the versions apart by their refusal of a request without a login. An unknown one
// counts as 2.0, of which the guard demands more.
func aclThatSaid(remark string) ACL {
	if strings.HasPrefix(remark, "No accessKey is configured") {
		return ACL1
	}
	return ACL2
}

// refusesLogin tells a refusal of the key or its signature from one of a right. Both have one code.
func refusesLogin(remark string) bool {
	return slices.ContainsFunc([]string{"signature failed", "not found", "is disabled", "No acl config"}, func(words string) bool {
		return strings.Contains(remark, words)
	})
}

// tryProxyLine reports whether the broker answers on a connection that began with a PROXY line.
func (g *Guard) tryProxyLine(ctx context.Context, to route) (bool, error) {
	to.client = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	_, err := g.callAsDelayd(ctx, to, protocol.Probe())
	if _, busy := errors.AsType[busyError](err); err == nil || busy {
		return true, nil
	}
	if ctx.Err() != nil || errors.Is(err, errFull) {
		return false, err
	}
	return false, nil
}

// aclBehindWhitelist finds the ACL, if any, of a broker that has shown its settings to a stranger. A
// setting alone proves nothing, since a broker repeats those that its release ignores.
func (g *Guard) aclBehindWhitelist(ctx context.Context, to route, config settings, takesProxyLine bool) (ACL, error) {
	if config.isOn("authenticationEnabled") {
		response, err := g.call(ctx, to, dryRun("no such topic", 0))
		if _, busy := errors.AsType[busyError](err); busy { // A slave takes no send from anyone.
			response, err = g.call(ctx, to, protocol.Probe())
		}
		if err != nil || response.Code == protocol.CodeNoPermission {
			return ACL2, err
		}
	}
	if !config.isOn("aclEnable") {
		return NoACL, nil
	}
	if takesProxyLine { // The release may be one that no longer has ACL 1.0.
		const requestACLVersion = 52
		response, err := g.call(ctx, to, &protocol.Frame{Code: requestACLVersion})
		if err != nil || response.Code == protocol.CodeUnsupported {
			return NoACL, err
		}
	}
	return ACL1, nil
}

// judge returns why the broker must not be served, if so. open says that the broker has answered the
// gateway without a login.
func (g *Guard) judge(s *survey, open bool) error {
	switch {
	case s.acl == NoACL && g.options.RequireACL:
		return fmt.Errorf("the broker %s has no ACL, so the gateway would open it to anyone who can reach delayd; "+
			"switch its ACL on, keep --gateway-listen on loopback, or pass --allow-unauthenticated", s.broker)
	case s.acl == ACL2 && !s.takesProxyLine:
		return fmt.Errorf("the broker %s hangs up on a PROXY line, so its rules by source address would take every client for "+
			"delayd; let delayd reach the broker directly, and not through a proxy that adds a line of its own", s.broker)
	case s.trustsOurAddress() && open:
		return fmt.Errorf("the broker %s takes requests from delayd's address without a key, and would take every client's "+
			"through the gateway; take that address out of globalWhiteRemoteAddresses in its plain_acl.yml, "+
			"or run delayd on another host", s.broker)
	}
	return nil
}

// logChanges reports what is wrong once, and not at every survey. The old one is nil at first.
func (g *Guard) logChanges(old, s *survey) {
	if old == nil {
		old = new(survey)
	}
	log := g.options.Logger.With("broker", s.broker)
	switch {
	case s.unsafe != nil && old.unsafe == nil:
		log.Error("the gateway refuses to serve a broker", "error", s.unsafe)
	case s.unsafe == nil && old.unsafe != nil:
		log.Info("the gateway serves a broker again")
	}
	if s.limits.Assumed && !old.limits.Assumed {
		log.Warn("the gateway can't read a broker's delay levels and largest message; " +
			"check delayd's login, and give it the right Get on the resource Cluster")
	}
}

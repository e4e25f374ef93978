package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Report says how the gateway stands with one broker.
type Report struct {
	Broker, Addr string
	// Unreachable says why the broker couldn't be asked. If it is set, what follows is not.
	Unreachable error
	// Refusal says why the gateway can't serve the broker safely, and the fix. It is nil if it can.
	Refusal error

	ACL ACL
	// SeesClients says that the broker is told each client's own address.
	SeesClients bool
	// ListsSecrets says that delayd can read every user's secret from the broker. If not, then with an
	// ACL only delayd's own key and those of [Options.Users] can park messages.
	ListsSecrets bool
	Limits       Limits
}

// Start fails, with the fix, if it can already see that a broker can't be served safely. It doesn't
// fail because RocketMQ is down: each broker is checked again while it is in use.
func (g *Guard) Start(ctx context.Context) error {
	reports, _ := g.Inspect(ctx)
	for _, r := range reports {
		if r.Refusal != nil {
			return r.Refusal
		}
		if r.ACL != NoACL && !r.ListsSecrets && len(g.options.Users) == 0 {
			g.options.Logger.Warn("only producers with delayd's own access key can send delayed messages through the gateway, "+
				"since the broker doesn't show delayd its users' secrets; add the others to gateway-users", "broker", r.Broker)
		}
	}
	return nil
}

// Inspect reports on the master of each broker, in the order of their names. It changes nothing on
// them. It fails if no name server answers.
func (g *Guard) Inspect(ctx context.Context) ([]Report, error) {
	masters, err := g.masters(ctx)
	if err != nil {
		return nil, err
	}
	reports := make([]Report, len(masters))
	var inspecting sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(masters)) {
		inspecting.Go(func() {
			peer := Peer{Broker: name, BrokerAddr: masters[name]}
			reports[i] = g.inspect(ctx, peer)
			reports[i].Broker, reports[i].Addr = peer.Broker, peer.BrokerAddr
		})
	}
	inspecting.Wait()
	return reports, nil
}

// masters returns the address of each running master, by its broker's name.
func (g *Guard) masters(ctx context.Context) (masters map[string]string, err error) {
	for _, addr := range g.options.NameServers {
		ctx, cancel := context.WithTimeout(ctx, askTimeout/2)
		client := g.options.Dialer.NewClient(addr)
		masters, err = client.Masters(ctx)
		client.Close()
		cancel()
		if len(masters) > 0 {
			break
		}
	}
	maps.DeleteFunc(masters, func(_, addr string) bool { return addr == "" })
	return masters, err
}

func (g *Guard) inspect(ctx context.Context, peer Peer) Report {
	s, err := g.survey(ctx, peer, retryAfter)
	if err != nil {
		return Report{Unreachable: err}
	}
	r := Report{Refusal: s.unsafe, ACL: s.acl, SeesClients: s.takesProxyLine, Limits: s.limits}
	if r.Refusal != nil || s.acl == NoACL {
		return r
	}
	listed, err := g.listedSecrets(ctx, peer, s.acl, retryAfter)
	if err != nil {
		return Report{Unreachable: err}
	}
	r.ListsSecrets, r.Refusal = listed != nil, g.noSecret(s)
	if r.Refusal != nil || !s.trustsOurAddress() {
		return r
	}
	for _, accessKey := range append(slices.Collect(maps.Keys(g.options.Users)), g.options.Dialer.Credentials.AccessKey) {
		if err := g.admit(ctx, peer, accessKey); errors.Is(err, errWhitelisted) {
			r.Refusal = err
		} else if err != nil {
			return Report{Unreachable: err}
		}
	}
	return r
}

// noSecret fails if there is no key at all whose requests the guard could check.
func (g *Guard) noSecret(s *survey) error {
	switch {
	case s.acl == NoACL || len(g.options.Users) > 0:
		return nil
	case g.options.Dialer.Credentials.AccessKey == "":
		return fmt.Errorf("the broker %s has an ACL, and delayd has no login to check its clients with; "+
			"set --rocketmq-access-key and --rocketmq-secret-key", s.broker)
	case s.loginRefused != nil:
		return fmt.Errorf("the broker %s refuses delayd's login, so delayd can't check its clients (%w); "+
			"check --rocketmq-access-key and --rocketmq-secret-key", s.broker, s.loginRefused)
	}
	return nil
}

// Problem returns why the gateway has lately refused to serve a broker or an account, with the fix.
// It is nil if all is well. It asks no broker, and a broker that is merely down is no problem here.
func (g *Guard) Problem() error {
	surveys := g.surveys.recent()
	slices.SortFunc(surveys, func(a, b *survey) int { return cmp.Compare(a.broker, b.broker) })
	for _, s := range surveys {
		if err := cmp.Or(s.unsafe, g.noSecret(s)); err != nil {
			return err
		}
	}
	return cmp.Or(g.whitelist.recent()...)
}

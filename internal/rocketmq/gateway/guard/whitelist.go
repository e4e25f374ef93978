package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// maxAccessKeyBytes bounds the keys that are cached before anyone has proved to own them.
const maxAccessKeyBytes = 256

var errWhitelisted = errors.New("clear its whiteRemoteAddress in plain_acl.yml, or leave delayd's address out of it")

type account struct{ brokerAddr, accessKey string }

// admit decides whether a frame with this access key, if it has one, may be passed to a broker that
// takes the gateway's address for the client's.
func (g *Guard) admit(ctx context.Context, peer Peer, accessKey string) error {
	if _, err := g.served(ctx, peer, MaxAge); err != nil || accessKey == "" {
		return err
	}
	return g.checkWhitelist(ctx, peer, accessKey)
}

// checkWhitelist fails if the account has the gateway's address on its whitelist. ACL 1.0 then checks
// neither signature nor rights, so anyone who knew the account's name could do anything through the
// gateway. The test is a request with a wrong signature, since not every release lists its accounts.
func (g *Guard) checkWhitelist(ctx context.Context, peer Peer, accessKey string) error {
	key := account{peer.BrokerAddr, accessKey}
	if !g.whitelist.has(key) {
		switch {
		case len(accessKey) > maxAccessKeyBytes:
			return fmt.Errorf("an access key is at most %d bytes long", maxAccessKeyBytes)
		case g.overBudget(caller{addr: peer.Client.Addr()}) && !g.knows(key):
			return errOverBudget
		}
		key.accessKey = strings.Clone(accessKey) // It may be part of a large request.
	}
	whitelisted, err := g.whitelist.get(ctx, key, MaxAge, func(ctx context.Context) (error, time.Duration, error) {
		return g.tryWrongSignature(ctx, peer, key)
	})
	if err != nil {
		return fmt.Errorf("delayd can't ask the broker %s about its whitelists: %w", peer.Broker, err)
	}
	return whitelisted
}

// knows reports whether the account is one whose secret the guard has, and so not made up.
func (g *Guard) knows(a account) bool {
	return a.accessKey == g.options.Dialer.Credentials.AccessKey || g.options.Users[a.accessKey] != "" ||
		g.secrets.last(a.brokerAddr)[a.accessKey] != ""
}

// whitelistError leaves out the account's name, which is all that its misuse would need.
func whitelistError(broker string) error {
	return fmt.Errorf("an account on the broker %s has delayd's address on its whitelist, so the broker would take "+
		"any client's request in that account's name unchecked; %w", broker, errWhitelisted)
}

func (g *Guard) tryWrongSignature(ctx context.Context, peer Peer, key account) (whitelisted error, life time.Duration, err error) {
	request := remoting.Credentials{AccessKey: key.accessKey, SecretKey: rand.Text()}.Sign(protocol.Probe())
	response, err := g.call(ctx, route{brokerAddr: key.brokerAddr}, request)
	switch {
	case err != nil:
		return nil, 0, err
	case response.Code == protocol.CodeSuccess:
		whitelisted = whitelistError(peer.Broker)
		if g.whitelist.last(key) == nil {
			g.options.Logger.Error("the gateway refuses an account's requests", "error", whitelisted)
		}
		return whitelisted, MaxAge, nil
	case response.Code != protocol.CodeNoPermission:
		return nil, 0, unexpected(response)
	case strings.HasPrefix(response.Remark, "No acl config"): // There is no such account.
		g.charge(caller{addr: peer.Client.Addr()})
		return nil, retryAfter, nil
	}
	return nil, MaxAge, nil
}

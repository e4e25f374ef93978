package guard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// permission is a client's leave to publish to a topic. It holds all that the broker's answer
// depends on, so that no answer is used for another client, or after a change of secret.
type permission struct {
	route
	login remoting.Credentials
	topic string
	// needsTopic says that the topic must exist, or be one that the broker creates.
	needsTopic bool
}

// Check decides on a request that the gateway will answer itself, and returns nil to allow it. It
// refuses a send that the broker would refuse, and one that delayd could not deliver. For a recall it
// is [Guard.Authorize].
//
// If the broker can't be asked, the refusal has a code that clients retry.
func (g *Guard) Check(ctx context.Context, peer Peer, request *protocol.Frame, topic string) *protocol.Frame {
	return respond(g.check(ctx, peer, request, topic, protocol.IsSend(request.Code)))
}

// Authorize is [Guard.Check] for a request that adds no message, such as a cancel. The client needs
// the right to publish, but the topic may be missing or read-only, and is not created.
func (g *Guard) Authorize(ctx context.Context, peer Peer, request *protocol.Frame, topic string) *protocol.Frame {
	return respond(g.check(ctx, peer, request, topic, false))
}

func respond(r refusal, err error) *protocol.Frame {
	switch {
	case err != nil:
		return &protocol.Frame{Code: protocol.CodeNotAvailable, Remark: err.Error()}
	case r.refuses():
		return &protocol.Frame{Code: r.code, Remark: r.remark}
	}
	return nil
}

func (g *Guard) check(ctx context.Context, peer Peer, request *protocol.Frame, topic string, adds bool) (refusal, error) {
	switch {
	case topic == "" || len(topic) > protocol.MaxTopicBytes:
		return refusal{protocol.CodeIllegalMessage, fmt.Sprintf("a topic's name is 1 to %d bytes long", protocol.MaxTopicBytes)}, nil
	case strings.HasPrefix(topic, protocol.RetryPrefix): // Its rights are a group's, which a dry run doesn't test.
		return forbid("the gateway holds no messages for a consumer group's retry topic"), nil
	}
	s, err := g.served(ctx, peer, MaxAge)
	if err != nil {
		return refusal{}, err
	}

	p := permission{route: route{brokerAddr: peer.BrokerAddr}, topic: topic, needsTopic: adds}
	if s.acl != NoACL {
		if r, err := g.identify(ctx, peer, s, request, &p); err != nil || r.refuses() {
			return r, err
		}
	}
	if r, err := g.permit(ctx, peer, p, request); err != nil || r.refuses() || !adds {
		return r, err
	}
	return g.checkDelivery(ctx, peer, s.acl, topic)
}

// identify puts the client's address and login into the permission.
func (g *Guard) identify(ctx context.Context, peer Peer, s *survey, request *protocol.Frame, p *permission) (refusal, error) {
	if s.takesProxyLine {
		p.client = peer.Client.Addr()
	}
	accessKey := request.Fields[remoting.FieldAccessKey]
	if accessKey == "" {
		if p.client.IsValid() {
			return refusal{}, nil // The broker decides, since it may have the client's address on a whitelist.
		}
		return forbid("No accessKey is configured: the broker %s has an ACL, so give the producer a login", peer.Broker), nil
	}
	secret, r, err := g.authenticate(ctx, peer, s.acl, request)
	if err != nil || r.refuses() {
		return r, err
	}
	p.login = remoting.Credentials{AccessKey: accessKey, SecretKey: secret}
	if s.trustsOurAddress() {
		return refusal{}, g.checkWhitelist(ctx, peer, accessKey)
	}
	return refusal{}, nil
}

// permit returns the broker's recent answer to a dry run.
func (g *Guard) permit(ctx context.Context, peer Peer, p permission, request *protocol.Frame) (refusal, error) {
	if !g.rights.has(p) {
		if g.overBudget(caller{peer.Client.Addr(), p.login.AccessKey}) {
			return refusal{}, errOverBudget
		}
		// These may be parts of a large request, which the cache would keep alive.
		p.topic, p.login.AccessKey = strings.Clone(p.topic), strings.Clone(p.login.AccessKey)
	}
	r, err := g.rights.get(ctx, p, MaxAge, func(ctx context.Context) (refusal, time.Duration, error) {
		newQueues := 0
		if p.needsTopic {
			newQueues = protocol.DecodeSend(request).DefaultQueues
		}
		r, err := g.dryRunAs(ctx, p, newQueues)
		if err != nil || r.refuses() {
			g.charge(caller{peer.Client.Addr(), p.login.AccessKey})
			return r, retryAfter, err
		}
		return r, MaxAge, nil
	})
	if err != nil {
		return r, fmt.Errorf("delayd can't ask the broker %s whether it would take the message: %w", peer.Broker, err)
	}
	return r, nil
}

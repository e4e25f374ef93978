package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// routeTimeout keeps a name server that is down from holding up a send, which doesn't need one.
const routeTimeout = 500 * time.Millisecond

type brokerTopic struct{ brokerAddr, topic string }

// checkDelivery refuses a message that would be taken now, and then fail when it is due.
func (g *Guard) checkDelivery(ctx context.Context, peer Peer, acl ACL, topic string) (refusal, error) {
	key := brokerTopic{peer.BrokerAddr, strings.Clone(topic)} // It may be part of a large request.
	r, err := g.deliveries.get(ctx, key, MaxAge, func(ctx context.Context) (refusal, time.Duration, error) {
		r, err := g.tryDelivery(ctx, key, acl)
		if r.refuses() {
			return r, retryAfter, err
		}
		return r, MaxAge, err
	})
	if err != nil {
		return r, fmt.Errorf("delayd can't ask the broker %s whether it may deliver the message: %w", peer.Broker, err)
	}
	return r, nil
}

func (g *Guard) tryDelivery(ctx context.Context, key brokerTopic, acl ACL) (refusal, error) {
	if g.options.Delivers != nil && !g.options.Delivers(key.topic) {
		return refusal{}, nil
	}
	if acl != NoACL {
		response, err := g.callAsDelayd(ctx, route{brokerAddr: key.brokerAddr}, dryRun(key.topic, 0))
		if err != nil {
			return refusal{}, err
		}
		if response.Code == protocol.CodeNoPermission {
			return forbid("delayd could not deliver this message, since the broker refuses delayd's own user (%.200s); "+
				"check delayd's login, and let it publish to %s", response.Remark, key.topic), nil
		}
	}
	if g.isReadOnly(ctx, key.topic) {
		return forbid("the topic %s is read-only on every broker, so delayd could not deliver this message; "+
			"give the topic and a broker the permission 6", key.topic), nil
	}
	return refusal{}, nil
}

// isReadOnly reports whether the topic's route is known to have nowhere to write. Brokers leave that
// check to producers, so no dry run shows it. One read-only broker of several is no reason to refuse:
// that is how a broker is drained, and delayd delivers to the others.
func (g *Guard) isReadOnly(ctx context.Context, topic string) bool {
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	brokers, err := g.nameServers.Route(ctx, topic)
	return err == nil && len(brokers) > 0 && !slices.ContainsFunc(brokers, func(b protocol.Broker) bool {
		return b.WriteQueues > 0 || b.Master == "" // A master that is down may come back writable.
	})
}

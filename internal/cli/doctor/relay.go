package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/spelling"
)

const (
	// recentReject is for how long a reject is worth a warning. It is long, since its producer was told nothing.
	recentReject = 24 * time.Hour
	// A relay that is relayBehind is worth a warning, and one that is relayStuck a problem.
	relayBehind = 2 * time.Second
	relayStuck  = time.Minute
)

// inboxFacts say whether a relay with the given settings could read its inbox.
type inboxFacts struct {
	topic string
	err   error
}

// checkInbox returns nil if the settings have no relay.
func checkInbox(ctx context.Context, c *configFacts) *inboxFacts {
	cluster := c.routing.Cluster(c.routing.Relay.Cluster)
	if !c.knowsRoutes() || cluster == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*health.Patience)
	defer cancel()
	dialer, err := cluster.Login.Dialer()
	if err == nil {
		err = relay.Check(ctx, c.routing.Relay.Settings, cluster.NameServers, dialer)
	}
	return &inboxFacts{c.routing.Relay.Inbox, err}
}

func (f *facts) judgeRelay() []health.Finding {
	cluster := f.backlog.cluster()
	nodes := cluster.Relays()
	findings := f.inbox.judge()
	switch {
	case len(nodes) > 0:
	case f.inbox == nil:
		return nil
	case len(cluster.Nodes) > 0:
		return append(findings, health.Problem.Finding("no running node reads the inbox %s", f.inbox.topic).
			FixedBy("restart the nodes with --relay-inbox; its messages wait in RocketMQ meanwhile"))
	default:
		return health.OrOK(findings, "a node could read the inbox %s", f.inbox.topic)
	}
	if findings == nil { // Otherwise the nodes would only say the same again.
		findings = judgeReading(nodes)
	}
	findings = slices.Concat(findings, judgeRejects(nodes, f.backlog.last.now), judgeRelayPeers(cluster))
	return health.OrOK(findings, "the inbox %s is read without delay, and nothing was rejected lately", nodes[0].Relay.Inbox)
}

func (i *inboxFacts) judge() []health.Finding {
	switch {
	case i == nil || i.err == nil:
		return nil
	case errors.Is(i.err, remoting.ErrNoTopic):
		return missingInbox(i.topic)
	}
	return []health.Finding{fromText(health.Problem, "the inbox can't be read: "+i.err.Error(), "deal with the findings above")}
}

// missingInbox is only a warning, since a broker may create the topic for its first message.
func missingInbox(topic string) []health.Finding {
	return []health.Finding{health.Warning.Finding("the inbox %s doesn't exist yet", topic).
		FixedBy("create it with `mqadmin updateTopic -n NAMESRV -c CLUSTER -t %s`, or correct --relay-inbox", topic)}
}

// judgeReading goes by the node that has seen the worst, since all of them watch the same inbox.
func judgeReading(nodes []overview.Node) []health.Finding {
	if i := slices.IndexFunc(nodes, func(n overview.Node) bool { return n.Relay.Problem != "" }); i >= 0 {
		text := fmt.Sprintf("node %s on %s can't relay: %s", nodes[i].ID, nodes[i].Host, nodes[i].Relay.Problem)
		return []health.Finding{fromText(health.Problem, text, "see that node's log")}
	}
	worst := slices.MaxFunc(nodes, func(a, b overview.Node) int { return cmp.Compare(a.Relay.LagMs, b.Relay.LagMs) }).Relay
	holding := slices.ContainsFunc(nodes, func(n overview.Node) bool { return n.Relay.Holding })
	lag := time.Duration(worst.LagMs) * time.Millisecond
	switch {
	case slices.ContainsFunc(nodes, func(n overview.Node) bool { return n.Relay.InboxMissing }):
		return missingInbox(worst.Inbox)
	case lag < relayBehind && !holding:
		return nil
	}
	finding := health.Warning.Finding("the relay is %s behind, with %s unread in %s", spelling.Roughly(lag), count(int(worst.Unread), "message"), worst.Inbox).
		FixedBy("a burst passes by itself; otherwise see whether Redis is full or slow, and the nodes' logs")
	if holding {
		finding.Detail += ". Due messages of its topics are held meanwhile, in case some are cancels"
	}
	if lag >= relayStuck {
		finding.Status = health.Problem
	}
	return []health.Finding{finding}
}

func judgeRejects(nodes []overview.Node, now time.Time) []health.Finding {
	var last overview.Refusal
	var rejected uint64
	for _, node := range nodes {
		rejected += node.Relay.Rejected
		if node.Relay.LastReject != nil && node.Relay.LastReject.AtMs > last.AtMs {
			last = *node.Relay.LastReject
		}
	}
	age := now.Sub(time.UnixMilli(last.AtMs))
	if age > recentReject {
		return nil
	}
	return []health.Finding{health.Warning.Finding("the relay has rejected %s since its nodes started, and no producer was told. The last was %s ago: %s",
		count(int(rejected), "message"), spelling.Roughly(max(age, 0)), last.Reason).
		FixedBy("read them with `delayd tail %s --from-start`, correct the producer, and send them again", last.Topic)}
}

// judgeRelayPeers finds the nodes that would deliver a message whose cancel is still in the inbox.
func judgeRelayPeers(cluster overview.Cluster) []health.Finding {
	first := cluster.Relays()[0]
	var others []string
	for _, node := range cluster.Nodes {
		if node.Reported == nil {
			continue
		}
		if r := node.Relay; r == nil || r.Cluster != first.Relay.Cluster || r.Inbox != first.Relay.Inbox || r.Group != first.Relay.Group {
			others = append(others, node.ID+" on "+node.Host)
		}
	}
	if others == nil {
		return nil
	}
	return []health.Finding{health.Warning.Finding("node %s on %s reads %s as the group %s, but not every node does (%s), "+
		"so a message can be delivered while its cancel is unread", first.ID, first.Host, first.Relay.Inbox, first.Relay.Group, health.Some(others)).
		FixedBy("give all nodes the same relay settings, and the same release")}
}

package devbroker

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// A group is a consumer group. It outlives its members, for the sake of its offsets.
type group struct {
	name     string
	members  map[*server.Conn]string // to the client's id
	filters  map[string]string       // by topic, from the latest heartbeat
	progress map[*queue]*progress
}

// progress is a group's saved offset in one queue, and which member holds that queue's lock.
type progress struct {
	offset      int64 // negative until one is saved
	holder      *server.Conn
	lockedUntil time.Time
}

func (b *Broker) useGroup(name string) (*group, error) {
	switch {
	case b.groups[name] != nil:
	case name == "" || len(name) > maxClientName:
		return nil, refuse(protocol.CodeBadParameter, "a group's name is 1 to %d bytes", maxClientName)
	case len(b.groups) >= maxGroups && !b.forgetIdleGroup():
		return nil, refuse(protocol.CodeNoPermission, "devbroker serves at most %d groups at once", maxGroups)
	default:
		b.groups[name] = &group{name: name, members: map[*server.Conn]string{}, progress: map[*queue]*progress{}}
	}
	return b.groups[name], nil
}

// forgetIdleGroup makes room by forgetting the offsets of some group that has no members.
func (b *Broker) forgetIdleGroup() bool {
	for name, g := range b.groups {
		if len(g.members) == 0 {
			delete(b.groups, name)
			return true
		}
	}
	return false
}

func (b *Broker) progress(groupName string, q *queue) (*progress, error) {
	g, err := b.useGroup(groupName)
	if err != nil {
		return nil, err
	}
	if g.progress[q] == nil {
		if len(g.progress) >= maxGroupQueues {
			return nil, refuse(protocol.CodeNoPermission, "a group of devbroker reads at most %d queues", maxGroupQueues)
		}
		g.progress[q] = &progress{offset: -1}
	}
	return g.progress[q], nil
}

// heartbeat makes a client a member of the groups that it lists.
func (b *Broker) heartbeat(c *server.Conn, body []byte) error {
	var beat protocol.Heartbeat
	if err := json.Unmarshal(body, &beat); err != nil {
		return err
	}
	if len(beat.ClientID) > maxClientName {
		return refuse(protocol.CodeBadParameter, "a client's id is at most %d bytes", maxClientName)
	}
	for _, consumer := range beat.Consumers {
		g, err := b.useGroup(consumer.Group)
		if err != nil {
			return err
		}
		g.filters = map[string]string{}
		for _, subscription := range consumer.Subscriptions {
			g.filters[subscription.Topic] = subscription.Expression
		}
		if _, known := g.members[c]; !known {
			g.members[c] = beat.ClientID
			g.announce()
		}
	}
	return nil
}

// announce tells the members to rebalance. A client that misses it does so anyway within 20 s.
func (g *group) announce() {
	for c := range g.members {
		c.Notify(protocol.RequestMembersChanged, fields{"consumerGroup": g.name})
	}
}

func (b *Broker) members(groupName string) (*frame, error) {
	g := b.groups[groupName]
	if g == nil || len(g.members) == 0 {
		return nil, refuse(protocol.CodeSystemError, "the group has no members")
	}
	return jsonResponse(protocol.MemberList{ClientIDs: slices.Compact(slices.Sorted(maps.Values(g.members)))}), nil
}

// unregister takes a client out of a group. Its locks go with it, where a real broker lets them run out.
func (b *Broker) unregister(c *server.Conn, groupName string) {
	g := b.groups[groupName]
	if g == nil {
		return
	}
	for _, p := range g.progress {
		if p.holder == c {
			p.holder = nil
		}
	}
	if _, known := g.members[c]; known {
		delete(g.members, c)
		g.announce()
	}
}

// disconnect is how a Go client leaves its groups: it never unregisters.
func (b *Broker) disconnect(c *server.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.groups {
		b.unregister(c, name)
	}
}

// lockOrUnlock gives an orderly consumer those of the listed queues that no other member of its group
// holds, or frees those that it holds itself.
func (b *Broker) lockOrUnlock(c *server.Conn, request *frame) (*frame, error) {
	var asked protocol.LockRequest
	if err := json.Unmarshal(request.Body, &asked); err != nil {
		return nil, err
	}
	granted, now := []protocol.Queue{}, time.Now()
	for _, name := range asked.Queues {
		q, err := b.findQueue(name.Topic, name.QueueId)
		if err != nil {
			return nil, err
		}
		p, err := b.progress(asked.Group, q)
		switch {
		case err != nil:
			return nil, err
		case request.Code == protocol.RequestLock && (p.holder == nil || p.holder == c || now.After(p.lockedUntil)):
			p.holder, p.lockedUntil = c, now.Add(lockLifetime)
			granted = append(granted, name)
		case request.Code == protocol.RequestUnlock && p.holder == c:
			p.holder = nil
		}
	}
	return jsonResponse(protocol.LockResult{Queues: granted}), nil
}

// askMember passes an admin tool's request on to the member that it names, and returns its answer.
func (b *Broker) askMember(ctx context.Context, _ *server.Conn, request *frame) (*frame, error) {
	member := b.findMember(request.Fields["consumerGroup"], request.Fields["clientId"])
	if member == nil {
		return nil, errors.New("the member is not connected")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	response, err := member.Call(ctx, request.Code, request.Fields)
	if err != nil {
		return nil, errors.New("the member did not answer")
	}
	return response, nil
}

func (b *Broker) findMember(groupName, id string) *server.Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	if g := b.groups[groupName]; g != nil {
		for c, member := range g.members {
			if member == id {
				return c
			}
		}
	}
	return nil
}

package devbroker

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A group is a consumer group. It outlives its members, for the sake of its offsets.
type group struct {
	name     string
	members  map[*connection]string // to the client's id
	filters  map[string]string      // by topic, from the latest heartbeat
	progress map[*queue]*progress
}

// progress is what a group knows of one queue.
type progress struct {
	offset      int64 // negative until one is saved
	holder      *connection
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
		b.groups[name] = &group{name: name, members: map[*connection]string{}, progress: map[*queue]*progress{}}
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
func (b *Broker) heartbeat(c *connection, body []byte) error {
	var beat struct {
		Client    string `json:"clientID"`
		Consumers []struct {
			Group         string `json:"groupName"`
			Subscriptions []struct {
				Topic  string `json:"topic"`
				Filter string `json:"subString"`
			} `json:"subscriptionDataSet"`
		} `json:"consumerDataSet"`
	}
	if err := json.Unmarshal(body, &beat); err != nil {
		return err
	}
	if len(beat.Client) > maxClientName {
		return refuse(protocol.CodeBadParameter, "a client's id is at most %d bytes", maxClientName)
	}
	for _, consumer := range beat.Consumers {
		g, err := b.useGroup(consumer.Group)
		if err != nil {
			return err
		}
		g.filters = map[string]string{}
		for _, subscription := range consumer.Subscriptions {
			g.filters[subscription.Topic] = subscription.Filter
		}
		if _, known := g.members[c]; !known {
			g.members[c] = beat.Client
			g.announce()
		}
	}
	return nil
}

// announce asks the members to share out the queues again. One that misses it does so within 20 s.
func (g *group) announce() {
	for c := range g.members {
		c.notify(protocol.RequestMembersChanged, fields{"consumerGroup": g.name})
	}
}

func (b *Broker) members(groupName string) (*frame, error) {
	g := b.groups[groupName]
	if g == nil || len(g.members) == 0 {
		return nil, refuse(protocol.CodeSystemError, "the group has no members")
	}
	return jsonResponse(map[string][]string{"consumerIdList": slices.Compact(slices.Sorted(maps.Values(g.members)))})
}

// unregister takes a client out of a group. Its locks go with it, where a real broker lets them run out.
func (b *Broker) unregister(c *connection, groupName string) {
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
func (b *Broker) disconnect(c *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.groups {
		b.unregister(c, name)
	}
}

// A queueName names a queue in requests for locks, and in their answers.
type queueName struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	ID     int64  `json:"queueId"`
}

// lock gives an orderly consumer those of the queues that no other member of its group holds.
func (b *Broker) lock(c *connection, body []byte) (*frame, error) {
	granted, now := []queueName{}, time.Now()
	err := b.eachLock(body, func(name queueName, p *progress) {
		if p.holder == nil || p.holder == c || now.After(p.lockedUntil) {
			p.holder, p.lockedUntil = c, now.Add(lockLifetime)
			granted = append(granted, name)
		}
	})
	if err != nil {
		return nil, err
	}
	return jsonResponse(map[string][]queueName{"lockOKMQSet": granted})
}

func (b *Broker) unlock(c *connection, body []byte) error {
	return b.eachLock(body, func(_ queueName, p *progress) {
		if p.holder == c {
			p.holder = nil
		}
	})
}

// eachLock visits the queues that a request to lock or to unlock names.
func (b *Broker) eachLock(body []byte, visit func(queueName, *progress)) error {
	var request struct {
		Group  string      `json:"consumerGroup"`
		Queues []queueName `json:"mqSet"`
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	for _, name := range request.Queues {
		q, err := b.findQueue(name.Topic, name.ID)
		if err != nil {
			return err
		}
		p, err := b.progress(request.Group, q)
		if err != nil {
			return err
		}
		visit(name, p)
	}
	return nil
}

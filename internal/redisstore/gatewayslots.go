package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/script"
)

const (
	// MaxGatewaySlots is how many names can have a slot. Slots count from 0.
	MaxGatewaySlots = 256
	// maxSlotNameBytes leaves room for a broker's name and its id.
	maxSlotNameBytes = 512
)

// ErrNoGatewaySlot means that all [MaxGatewaySlots] slots are taken.
var ErrNoGatewaySlot = errors.New("every gateway slot is taken")

// GatewaySlots gives each broker a small number that every node agrees on, so that all of them
// serve it on the same port. A name keeps its number for good.
type GatewaySlots struct{ store *Store }

// GatewaySlots returns the namespace's table of slots.
func (s *Store) GatewaySlots() GatewaySlots { return GatewaySlots{s} }

func (g GatewaySlots) key() string { return g.store.ns.Shards[0].GatewaySlots() }

// Slot returns a name's number, and gives it the lowest free one if it has none. It works on a
// full Redis.
func (g GatewaySlots) Slot(ctx context.Context, name string) (int, error) {
	if name == "" || len(name) > maxSlotNameBytes {
		return 0, fmt.Errorf("the name of a gateway slot must have 1 to %d bytes, not %d", maxSlotNameBytes, len(name))
	}
	ns := g.store.ns
	// A plain read comes first, since the script fails while a replica that it must wait for is down.
	if slot, err := ns.Redis.HGet(ctx, g.key(), name).Int(); !errors.Is(err, redis.Nil) {
		return slot, connect.Classify(err)
	}
	op := ns.Shards[0].Op(g.store.scripts.gatewaySlot, "", name)
	op.Keys = []string{g.key()}
	a, err := ns.RunOne(ctx, op)
	if err != nil {
		return 0, err
	}
	if a.Code == script.Refused {
		return 0, fmt.Errorf("%w: %d brokers have one; free those of retired brokers with HDEL on %s, and restart the nodes",
			ErrNoGatewaySlot, MaxGatewaySlots, g.key())
	}
	var slot int
	a.Scan(&slot)
	return slot, nil
}

// Slots returns the number of every name that has one.
func (g GatewaySlots) Slots(ctx context.Context) (map[string]int, error) {
	stored, err := g.store.ns.Redis.HGetAll(ctx, g.key()).Result()
	if err != nil {
		return nil, connect.Classify(err)
	}
	slots := make(map[string]int, len(stored))
	for name, text := range stored {
		if slots[name], err = strconv.Atoi(text); err != nil {
			return nil, fmt.Errorf("the gateway slot of %q is damaged; remove it with HDEL on %s: %w", name, g.key(), err)
		}
	}
	return slots, nil
}

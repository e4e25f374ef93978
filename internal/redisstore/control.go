package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// maxControls bounds the topics that are paused or limited.
const maxControls = 10_000

// Pause stops a topic's deliveries, on every node.
func (v View) Pause(ctx context.Context, topic string) (message.Control, error) {
	return v.setControl(ctx, topic, control{paused: "1"})
}

// Resume undoes [View.Pause], and keeps the topic's limit.
func (v View) Resume(ctx context.Context, topic string) (message.Control, error) {
	return v.setControl(ctx, topic, control{paused: "0"})
}

// Limit bounds a topic's attempts a second, over all nodes together. Zero removes the limit.
func (v View) Limit(ctx context.Context, topic string, perSecond float64) (message.Control, error) {
	if err := message.ValidateRate(perSecond); err != nil {
		return message.Control{}, err
	}
	return v.setControl(ctx, topic, control{rate: strconv.FormatFloat(math.Abs(perSecond), 'f', -1, 64)})
}

// control is a topic's settings as control.lua has them. In a change, an empty one stays as it is.
type control struct{ paused, rate string }

// setControl makes a change on the topic's home shard, and copies the result to the rest. A shard
// can't tell that a copy is older than a removal. So it reads the home shard again, and goes on
// until that still has what was copied. Then concurrent changes end the same on all shards.
func (v View) setControl(ctx context.Context, topic string, change control) (message.Control, error) {
	if err := cmp.Or(message.ValidateTopic(topic), namespace.CheckScope(v.scope, topic)); err != nil {
		return message.Control{}, err
	}
	home := v.ns.Shards.Home(topic)
	var copied control
	// minVersion is above zero if some shard has a later version than the home shard, which must pass it.
	for minVersion := int64(0); ; change = (control{}) {
		a, err := v.ns.CoalesceOne(ctx, home.Op(v.scripts.control, topic, minVersion, change.paused, change.rate, true))
		var version int64
		var current control
		a.Scan(&version, &current.paused, &current.rate)
		switch {
		case err != nil:
			return message.Control{}, err
		case a.Code == script.Refused:
			return message.Control{}, fmt.Errorf("%w: %d topics are paused or limited already; resume some, or remove their limits",
				message.ErrQuota, maxControls)
		case minVersion == 0 && current == copied:
			return namespace.ParseControl(current.paused, current.rate), nil
		}
		copies := v.ns.OnEachShard(v.scripts.control, topic, version, current.paused, current.rate, false)
		copies = slices.DeleteFunc(copies, func(op *script.Op) bool { return op.Shard == home.Shard })
		if err := v.ns.CoalesceAll(ctx, copies); err != nil {
			return message.Control{}, err
		}
		copied, minVersion = current, 0
		for _, op := range copies {
			if op.Answer.Code == script.Changed {
				op.Answer.Scan(&version)
				minVersion = max(minVersion, version)
			}
		}
	}
}

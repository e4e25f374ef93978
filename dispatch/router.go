// Package dispatch sends each topic's messages to its destination.
//
// A [Router] chooses among destinations by topic. delayd's own destinations are in the packages
// below this one, and [SendFunc] makes one of a function of yours.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/message"
)

// Destination is somewhere that due messages go. Its methods are safe for
// concurrent use.
type Destination interface {
	// Check returns a [*message.InvalidError] for a valid message that the
	// destination can't carry, so that it is refused when it is submitted. Send must report
	// such a message as refused too, since a topic's route can change while its messages wait.
	Check(m *message.Message) error

	// Capacity is how many more messages of the topic could start now, or
	// [math.MaxInt] if the destination never makes one wait.
	Capacity(topic string) int

	// Send tries a batch of one topic. It reports each index exactly once, as
	// soon as its outcome is known, and before it returns.
	//
	// Messages with one order key go in batch order. Once one of them is neither
	// accepted nor refused, those behind it that have not left are skipped.
	//
	// When ctx ends, whatever has not started is skipped at once. What has
	// started runs on, to the destination's own timeout.
	Send(ctx context.Context, batch []message.Delivery, report message.Report)
}

// Route gives some topics a destination.
type Route struct {
	// Topics are names, in which * stands for any run of characters.
	Topics      []string
	Destination Destination
}

// Router is a [Destination] that hands each topic to the first route that matches it.
type Router struct {
	routes []route
}

type route struct {
	topics      topicset.Set
	destination Destination
}

// NewRouter returns a router over the routes, in their order. The destinations
// stay the caller's to close.
func NewRouter(routes ...Route) (*Router, error) {
	if len(routes) == 0 {
		return nil, errors.New("there is no route; give at least one")
	}
	router := new(Router)
	for i, r := range routes {
		if err := r.validate(); err != nil {
			return nil, fmt.Errorf("route %d: %w", i+1, err)
		}
		router.routes = append(router.routes, route{topicset.Of(r.Topics...), r.Destination})
	}
	return router, nil
}

func (r Route) validate() error {
	if r.Destination == nil {
		return errors.New("it has no destination; give it one")
	}
	if len(r.Topics) == 0 {
		return errors.New(`it has no topics; list some, or "*" for all`)
	}
	for _, pattern := range r.Topics {
		if message.ValidateTopic(strings.ReplaceAll(pattern, "*", "x")) != nil {
			return fmt.Errorf("no topic can match %q; write a topic's name, with * for any run of characters", pattern)
		}
	}
	return nil
}

// Check refuses a message whose topic has no route, and whatever its destination refuses.
func (r *Router) Check(m *message.Message) error {
	return r.destination(m.Topic).Check(m)
}

// Capacity is that of the topic's destination.
func (r *Router) Capacity(topic string) int {
	return r.destination(topic).Capacity(topic)
}

// Send hands the batch to its topic's destination. A topic that has lost its
// route is unavailable, so its messages wait until it has one again.
func (r *Router) Send(ctx context.Context, batch []message.Delivery, report message.Report) {
	if len(batch) > 0 {
		r.destination(batch[0].Topic).Send(ctx, batch, report)
	}
}

// DestinationOf returns the same name for all the topics of one route, so that a scheduler treats
// their outage as one. If the route's destination has a DestinationOf of its own, that gives the
// name: a webhook, for one, has the same name in every route that uses it.
func (r *Router) DestinationOf(topic string) string {
	if grouper, ok := r.destination(topic).(interface{ DestinationOf(topic string) string }); ok {
		return grouper.DestinationOf(topic)
	}
	return strconv.Itoa(r.routeOf(topic))
}

func (r *Router) destination(topic string) Destination {
	if i := r.routeOf(topic); i >= 0 {
		return r.routes[i].destination
	}
	return nowhere{}
}

func (r *Router) routeOf(topic string) int {
	return slices.IndexFunc(r.routes, func(route route) bool { return route.topics.Contains(topic) })
}

// nowhere is the destination of a topic that no route matches.
type nowhere struct{}

func (nowhere) Check(m *message.Message) error {
	detail := fmt.Sprintf("no route matches %q; use a topic that has one, or add a route to the configuration", m.Topic)
	return &message.InvalidError{Field: "topic", Detail: detail}
}

// Capacity lets the messages be tried, so that each shows why it waits.
func (nowhere) Capacity(string) int { return math.MaxInt }

func (nowhere) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	err := fmt.Errorf("no route matches the topic %q; add one to the configuration", batch[0].Topic)
	keyorder.New(batch, report).Settle(message.Outcome{Verdict: message.Unavailable, Down: true, Err: err}, keyorder.All(batch))
}

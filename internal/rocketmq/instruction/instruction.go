// Package instruction parses the DELAYD_ properties, by which a RocketMQ message asks delayd to
// schedule, cancel, replace or reschedule a message. The relay and the gateway both use it, so that
// they take and refuse the same, in the same words.
package instruction

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// Action is what a message asks for.
type Action uint8

// The actions. A message that names none of the others is a Submit.
const (
	Submit Action = iota
	Cancel
	Replace
	Reschedule
)

func (a Action) String() string {
	return [...]string{Submit: "submit", Cancel: "cancel", Replace: "replace", Reschedule: "reschedule"}[a]
}

// Instruction is a parsed message.
type Instruction struct {
	Action Action
	// Ref names the message that the action is about. It has AnyKey unless an order key was given.
	// Its Topic can be empty only in a Cancel or a Reschedule.
	Ref message.Ref
	// Message is what a Submit or a Replace stores, with no DELAYD_ property left. It has not been
	// validated, which the store does. Of a Reschedule only Due is set, and of a Cancel nothing.
	Message message.Message
	// NamesOrderKey is set if the order key is from DELAYD_ORDER_KEY, and not a sharding key.
	NamesOrderKey bool
}

// Send is what the way in knows of a message, beside its DELAYD_ properties.
type Send struct {
	// ID is RocketMQ's id of the message, which is used if the properties give none.
	ID string
	// Topic, unless empty, is the only topic that the message may be about.
	Topic string
	// Due, unless zero, is the message's delay level or timer. A DELAYD_ due time goes before it.
	Due message.Due
}

// Parse reads the instruction in a message from [convert.Read], and takes over its Properties. Every
// error is the producer's fault, so that a retry can't help: pass it to [Explain].
func Parse(d *message.Delivery, send Send) (Instruction, error) {
	action, id, err := readAction(d)
	if err != nil {
		return Instruction{}, err
	}
	if err := checkNames(d.Properties, action); err != nil {
		return Instruction{}, err
	}
	topic, err := readTopic(d.Properties, action, send.Topic)
	if err != nil {
		return Instruction{}, err
	}
	key := d.Properties[propertyOrderKey]
	in := Instruction{Action: action, NamesOrderKey: key != ""}
	in.Ref = message.Ref{ID: cmp.Or(id, send.ID), Topic: topic, OrderKey: key, AnyKey: key == ""}

	switch action {
	case Cancel:
		err = in.Ref.Validate()
		if send.Due != (message.Due{}) {
			err = invalid(propertyCancel, "a cancel takes effect at once; send it with no delay level or timer")
		}
	case Reschedule:
		in.Message.Due, err = readDue(d.Properties, send.Due)
		err = cmp.Or(err, in.Ref.Validate())
	case Submit, Replace:
		in.Message, err = readMessage(d, in.Ref, send.Due)
		in.Ref.OrderKey, in.Ref.AnyKey = in.Message.OrderKey, in.Message.OrderKey == ""
	}
	if err != nil {
		return Instruction{}, err
	}
	return in, nil
}

// readAction returns the action, and the id if the message gives one. An action's property holds the
// id itself, or else "true" beside DELAYD_ID. With "false" it is as if it were absent.
func readAction(d *message.Delivery) (action Action, id string, err error) {
	id = d.ID
	for candidate := Cancel; candidate <= Reschedule; candidate++ {
		name := actionProperties[candidate]
		value := d.Properties[name]
		isSwitch := strings.EqualFold(value, "true")
		switch {
		case value == "", strings.EqualFold(value, "false") && value != d.ID:
			continue
		case action != Submit:
			return 0, "", fmt.Errorf("it has both %s and %s; send a message for each", actionProperties[action], name)
		case isSwitch && d.ID == "":
			return 0, "", invalid(name, "%q names no message; set it to the id, or give the id in %s", value, message.PropertyID)
		case !isSwitch && d.ID != "" && d.ID != value:
			return 0, "", invalid(name, "it names the id %.64q, but %s is %.64q; set it to the id or to true%s",
				value, message.PropertyID, d.ID, timeAdvice(candidate))
		}
		action, id = candidate, cmp.Or(d.ID, value)
	}
	return action, id, nil
}

// timeAdvice is for a producer that has put the new time where the id belongs.
func timeAdvice(action Action) string {
	if action != Reschedule {
		return ""
	}
	return ", and give the time in " + propertyDelay + " or " + propertyAt
}

func readTopic(properties map[string]string, action Action, only string) (string, error) {
	topic := cmp.Or(properties[propertyTopic], only)
	switch {
	case only != "" && topic != only:
		return "", invalid(propertyTopic, "it is %.127q, but the message was sent to %q; send it to the topic that it is for, "+
			"and leave the property out", topic, only)
	case topic == "" && (action == Submit || action == Replace):
		return "", invalid(propertyTopic, "it is missing; name the topic to deliver to")
	}
	return topic, nil
}

// readMessage applies the properties to the converted message, and removes them from it.
func readMessage(d *message.Delivery, ref message.Ref, fallback message.Due) (m message.Message, err error) {
	m = d.Message
	if m.Due, err = readDue(m.Properties, fallback); err != nil {
		return m, err
	}
	if m.TTL, err = readTTL(m.Properties); err != nil {
		return m, err
	}
	m.ID, m.Topic, m.OrderKey, m.Room = ref.ID, ref.Topic, cmp.Or(ref.OrderKey, m.OrderKey), m.Properties[propertyRoom]
	convert.CountResend(d)
	maps.DeleteFunc(m.Properties, func(name, _ string) bool { return strings.HasPrefix(name, Prefix) })
	return m, nil
}

// Package message defines what delayd carries: a message and its limits, its
// due time, its status once accepted, and the outcome of an attempt to send it.
// Every other package speaks in these types.
package message

import (
	"crypto/rand"
	"time"
)

// Message is what a producer asks delayd to deliver. Topic and Due are required.
type Message struct {
	// ID names the message within its topic and order key. delayd makes one if it is empty.
	ID    string
	Topic string
	Body  []byte
	Due   Due
	// OrderKey makes the messages of one topic and key arrive by due time,
	// then by submission. A destination with several queues also picks one by it.
	OrderKey string
	// Tag is a category that consumers can filter by.
	Tag string
	// Keys are words by which the message can be searched for, such as an order's number.
	Keys []string
	// Properties are the application's own names and values, which travel beside the body.
	Properties map[string]string
	// Flag is a number whose meaning is up to the application.
	Flag int32
	// Room is the producer's machine room (its data centre or zone), for routes that prefer a near broker.
	Room string
	// TTL, unless zero, is how long after its due time the message may still be
	// sent. After that it becomes a dead letter.
	TTL time.Duration
	// SourceID is the id that a RocketMQ producer gave the message (its UNIQ_KEY). RocketMQ's
	// consumers see it as the message id, in place of the delivery id.
	SourceID string
	// Queue, unless zero, is the RocketMQ queue to deliver to. A message that has one and no
	// OrderKey is ordered with the queue's other messages, and its ID is unique across queues.
	Queue Queue
}

// NewID returns a random message id of 20 characters, or 100 bits.
func NewID() string {
	return rand.Text()[:20]
}

// Ref names a message for a lookup or a change: the one live message that fits
// it, or else the newest receipt that does. Several live ones are [ErrAmbiguous].
type Ref struct {
	ID string
	// Topic may be empty, to look in every topic that the caller may see.
	Topic string
	// OrderKey, if empty, also fits a message that is ordered by its [Queue].
	OrderKey string
	// AnyKey ignores OrderKey. Within a topic, a live message with no order key
	// then goes before those that have one.
	AnyKey bool
}

// ByID names a message by its id alone, whatever its topic and order key.
func ByID(id string) Ref {
	return Ref{ID: id, AnyKey: true}
}

// Ref names exactly this message.
func (m *Message) Ref() Ref {
	return Ref{ID: m.ID, Topic: m.Topic, OrderKey: m.OrderKey}
}

// Package messagetest helps tests to show that no field of a [message.Message] is lost on its way.
// The compiler doesn't notice a codec that forgets a field, so every codec and every way in has a
// test that sends [Full] through it and calls [Same].
package messagetest

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/delayd/delayd/message"
)

// Full returns a valid message with every field set. No two fields have the same value, so a codec
// that swaps two is caught too. Each call returns a new copy.
func Full() message.Message {
	return message.Message{
		ID:         "full-id",
		Topic:      "full-topic",
		Body:       []byte("full body"),
		Due:        message.After(time.Hour),
		OrderKey:   "full-order-key",
		Tag:        "full-tag",
		Keys:       []string{"full-key-1", "full-key-2"},
		Properties: map[string]string{"colour": "green", "size": "large"},
		Flag:       7,
		Room:       "full-room",
		TTL:        90 * time.Minute,
		SourceID:   "7F00000100002A9F0000000000000001",
		Queue:      message.Queue{Cluster: "full-cluster", Broker: "full-broker", ID: 3},
	}
}

// FullTick is [Full] without the fields that a schedule's message may not have.
func FullTick() message.Message {
	m := Full()
	m.ID, m.Due, m.SourceID = "", message.Due{}, ""
	return m
}

// Fields returns the Go names of a message's fields, in the order of their declaration.
func Fields() []string {
	var names []string
	for field := range reflect.TypeFor[message.Message]().Fields() {
		names = append(names, field.Name)
	}
	return names
}

// Vary returns a copy of m that is still valid, and differs from it in just the named field.
func Vary(m message.Message, field string) message.Message {
	switch value := reflect.ValueOf(&m).Elem().FieldByName(field).Addr().Interface().(type) {
	case *string:
		*value += "x"
	case *int32:
		*value++
	case *message.Queue:
		value.ID++
	case *time.Duration:
		*value += time.Minute
	case *[]byte:
		*value = append(slices.Clone(*value), 'x')
	case *[]string:
		*value = append(slices.Clone(*value), "x")
	case *map[string]string:
		*value = map[string]string{"varied": fmt.Sprint(*value)}
	case *message.Due:
		if at, ok := value.Time(); ok {
			*value = message.At(at.Add(time.Minute))
		} else {
			delay, _ := value.Delay()
			*value = message.After(delay + time.Minute)
		}
	default:
		panic(fmt.Sprintf("messagetest: add a case for %T to Vary", value))
	}
	return m
}

// Diff returns the names of the fields in which a and b differ. A nil slice or map equals an empty one.
func Diff(a, b message.Message) []string {
	return slices.DeleteFunc(Fields(), func(field string) bool { return equal(get(a, field), get(b, field)) })
}

// Same fails the test for each field in which got differs from want, except for the named ones,
// which the code under test is not meant to carry. A status, for one, has DueAt in place of Due.
func Same(tb testing.TB, got, want message.Message, except ...string) {
	tb.Helper()
	for _, field := range Diff(got, want) {
		if !slices.Contains(except, field) {
			tb.Errorf("message.Message.%s was lost or changed: got %#v, want %#v", field, get(got, field), get(want, field))
		}
	}
}

func get(m message.Message, field string) reflect.Value {
	return reflect.ValueOf(m).FieldByName(field)
}

func equal(a, b reflect.Value) bool {
	if kind := a.Kind(); (kind == reflect.Slice || kind == reflect.Map) && a.Len() == 0 {
		return b.Len() == 0
	}
	if due, ok := a.Interface().(message.Due); ok {
		if at, ok := due.Time(); ok { // The same instant may be written in another zone.
			otherDue, _ := b.Interface().(message.Due)
			other, ok := otherDue.Time()
			return ok && at.Equal(other)
		}
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

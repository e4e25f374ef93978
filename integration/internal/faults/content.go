package faults

import (
	"maps"
	"slices"
	"strings"
)

// Content is the fields of a message that a caller sets and a destination gets, in the API's JSON.
type Content struct {
	Topic      string            `json:"topic,omitempty"`
	ID         string            `json:"id,omitempty"`
	Body       string            `json:"body,omitempty"`
	Key        string            `json:"order_key,omitempty"`
	Tag        string            `json:"tag,omitempty"`
	Keys       []string          `json:"keys,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Flag       int32             `json:"flag,omitempty"`
	// SourceID is the UNIQ_KEY of a message that is sent through the gateway, and is empty for any other.
	SourceID string `json:"source_id,omitempty"`
}

// PropertyPrefix starts the name of every property that the workload sets, which tells them from RocketMQ's own.
const PropertyPrefix = "user"

// Name tells a message from all others in a history, as in "orders/m7". Each
// replacement is a message of its own, as in "orders/m7#2".
type Name string

// Name reads the version from the body, which in a replacement starts with a mark such as "#2".
func (c Content) Name() Name {
	name := c.Topic + "/" + c.ID
	if mark, _, _ := strings.Cut(c.Body, " "); strings.HasPrefix(mark, "#") {
		name += mark
	}
	return Name(name)
}

// alteredField names a field, other than those of the name and the body, in which the arrival differs.
func (c Content) alteredField(a *Arrival) string {
	switch {
	case a.Tag != c.Tag:
		return "tag"
	case !slices.Equal(a.Keys, c.Keys):
		return "keys"
	case !maps.Equal(a.Properties, c.Properties):
		return "properties"
	case a.Flag != c.Flag:
		return "flag"
	case OnWebhook(c.Topic) && a.Key != c.Key: // In RocketMQ it shows as the queue.
		return "order key"
	}
	return ""
}

package message

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Validate returns an [*InvalidError] for the first field that delayd can't accept, whatever the
// destination. A destination may refuse more, in its Check method.
func (m *Message) Validate() error {
	if err := ValidateTopic(m.Topic); err != nil {
		return err
	}
	if m.ID != "" {
		if err := validateID(m.ID); err != nil {
			return err
		}
	}
	if len(m.Body) > MaxBodyBytes {
		return tooLarge("body", len(m.Body), MaxBodyBytes, "bytes", "store the payload elsewhere and send a reference")
	}
	if err := m.Due.Validate(); err != nil {
		return err
	}
	if m.TTL < 0 || m.TTL > MaxDelay {
		return invalid("ttl", "it must be above zero and at most 100 years; leave it out for no limit")
	}
	if err := validateText("order_key", m.OrderKey, MaxOrderKeyBytes); err != nil {
		return err
	}
	if err := validateText("room", m.Room, MaxRoomBytes); err != nil {
		return err
	}
	if err := validateText("tag", m.Tag, MaxTagBytes); err != nil {
		return err
	}
	if err := validateText("source_id", m.SourceID, MaxSourceIDBytes); err != nil {
		return err
	}
	if err := m.Queue.validate(); err != nil {
		return err
	}
	if err := validateKeys(m.Keys); err != nil {
		return err
	}
	return validateProperties(m.Properties)
}

// Validate returns an [*InvalidError] if no message could have this id, topic and order key.
func (r Ref) Validate() error {
	if err := validateID(r.ID); err != nil {
		return err
	}
	if r.Topic != "" {
		if err := ValidateTopic(r.Topic); err != nil {
			return err
		}
	}
	return validateText("order_key", r.OrderKey, MaxOrderKeyBytes)
}

// ValidateTopic returns an [*InvalidError] unless a topic may have this name. The rule is narrow
// because a topic is part of URLs, Redis keys and metrics' labels, and is matched by patterns.
func ValidateTopic(topic string) error {
	if topic == "" {
		return invalid("topic", "it is missing; name the topic to deliver to")
	}
	if len(topic) > MaxTopicBytes {
		return invalid("topic", "%d bytes is over the limit of %d; use a shorter name", len(topic), MaxTopicBytes)
	}
	for _, r := range topic {
		if !topicRune(r) {
			return invalid("topic", "%q holds %q; use only ASCII letters, digits and _ - . %% |", topic, r)
		}
	}
	if topic == "." || topic == ".." {
		return invalid("topic", "a URL can't carry %q; use another name", topic)
	}
	return nil
}

func topicRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_-.%|", r)
}

func validateID(id string) error {
	switch id {
	case "":
		return invalid("id", "it is empty; give the id that the submit returned")
	case ".", "..", "/":
		return invalid("id", "a URL can't carry %q; use another id", id)
	}
	return validateText("id", id, MaxIDBytes)
}

// validateText keeps control characters out of names, since the store uses them as separators.
func validateText(field, text string, maxBytes int) error {
	if len(text) > maxBytes {
		return invalid(field, "%d bytes is over the limit of %d; shorten it", len(text), maxBytes)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return invalid(field, "%q is not printable text; use UTF-8 with no control characters", text)
	}
	return nil
}

func validateKeys(keys []string) error {
	if len(keys) > MaxKeys {
		return invalid("keys", "%d keys is over the limit of %d; use fewer", len(keys), MaxKeys)
	}
	size := 0
	for _, key := range keys {
		size += len(key)
	}
	if size > MaxKeyBytes {
		return invalid("keys", "together, %d bytes is over the limit of %d; use fewer or shorter keys", size, MaxKeyBytes)
	}
	for _, key := range keys {
		if err := validateText("keys", key, MaxKeyBytes); err != nil {
			return err
		}
		if key == "" {
			return invalid("keys", "one of them is empty; leave it out")
		}
	}
	return nil
}

func validateProperties(properties map[string]string) error {
	if len(properties) > MaxProperties {
		return tooLarge("properties", len(properties), MaxProperties, "properties", "move some into the body")
	}
	size := 0
	for name, value := range properties {
		size += len(name) + len(value)
	}
	if size > MaxPropertyBytes {
		return tooLarge("properties", size, MaxPropertyBytes, "bytes", "move some into the body")
	}
	for name, value := range properties {
		switch {
		case name == "":
			return invalid("properties", "one of them has an empty name; leave it out")
		case !utf8.ValidString(name) || !utf8.ValidString(value):
			return invalid("properties", "%.64q must be UTF-8; encode it, in base64 say", name)
		case strings.HasPrefix(name, reservedPrefix):
			return invalid("properties", "the name %.64q is reserved by delayd; use one that doesn't start with %s", name, reservedPrefix)
		}
	}
	return nil
}

// The properties that delayd adds to a message that it sends to a broker. A submitted message may
// have no property whose name starts with DELAYD_.
const (
	// PropertyID holds the message's id.
	PropertyID = reservedPrefix + "ID"
	// PropertyDueMs holds its due time, in Unix milliseconds.
	PropertyDueMs = reservedPrefix + "DUE_MS"

	reservedPrefix = "DELAYD_"
)

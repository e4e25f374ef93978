package message

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Validate returns an [*InvalidError] for the first field that delayd can't
// accept. It applies RocketMQ's rules whatever the destination, because a
// topic's destination can change while its messages wait.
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
	if err := validateTag(m.Tag); err != nil {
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

// ValidateTopic returns an [*InvalidError] unless RocketMQ lets a producer send to this name.
func ValidateTopic(topic string) error {
	if topic == "" {
		return invalid("topic", "it is missing; name the topic to deliver to")
	}
	if len(topic) > MaxTopicBytes {
		return invalid("topic", "%d bytes is over the limit of %d; use a shorter name", len(topic), MaxTopicBytes)
	}
	for _, r := range topic {
		if !topicRune(r) {
			return invalid("topic", "%q holds %q; use only ASCII letters, digits and _ - %% |", topic, r)
		}
	}
	if systemTopic(topic) {
		return invalid("topic", "%q belongs to RocketMQ itself; use another name", topic)
	}
	return nil
}

func topicRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_-%|", r)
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

// validateText keeps control characters out of names. RocketMQ and the store
// both use them as separators.
func validateText(field, text string, maxBytes int) error {
	if len(text) > maxBytes {
		return invalid(field, "%d bytes is over the limit of %d; shorten it", len(text), maxBytes)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return invalid(field, "%q is not printable text; use UTF-8 with no control characters", text)
	}
	return nil
}

func validateTag(tag string) error {
	if err := validateText("tag", tag, MaxTagBytes); err != nil {
		return err
	}
	if strings.Contains(tag, "|") || strings.TrimSpace(tag) != tag {
		return invalid("tag", "no subscription could match %q; leave out | and any space at either end", tag)
	}
	return nil
}

func validateKeys(keys []string) error {
	if len(keys) > MaxKeys {
		return invalid("keys", "%d keys is over the limit of %d; use fewer", len(keys), MaxKeys)
	}
	for _, key := range keys {
		if err := validateText("keys", key, MaxKeyBytes); err != nil {
			return err
		}
		if key == "" || strings.Contains(key, " ") {
			return invalid("keys", "RocketMQ splits keys at spaces, so it can't carry %q; give one word a key", key)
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
		case name == "" || value == "":
			return invalid("properties", "%.64q has an empty name or value, which RocketMQ drops; leave it out", name)
		case !encodable(name) || !encodable(value):
			return invalid("properties", "%.64q must be UTF-8 without the bytes 0x01 and 0x02, "+
				"which RocketMQ uses as separators; encode it, in base64 say", name)
		case IsReservedProperty(name):
			return invalid("properties", "the name %.64q is reserved by RocketMQ or delayd; use another", name)
		}
	}
	return nil
}

func encodable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(text, "\x01\x02")
}

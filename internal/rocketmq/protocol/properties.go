package protocol

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The names of RocketMQ's own properties that delayd reads or writes.
const (
	PropertyUniqueKey   = "UNIQ_KEY" // the producer's id for the message, which consumers see as its id
	PropertyTags        = "TAGS"     // one tag, despite the name
	PropertyKeys        = "KEYS"     // search keys, with [KeySeparator] between them
	PropertyDelayLevel  = "DELAY"    // see [DefaultDelayLevels]
	PropertyTransaction = "TRAN_MSG"
	PropertyReplyTo     = "REPLY_TO_CLIENT"   // on a request whose producer waits for a reply
	PropertyTimerDelete = "TIMER_DEL_UNIQKEY" // on a message that deletes one of a broker's timers
	PropertyRetryTopic  = "RETRY_TOPIC"       // in a retry topic, the topic that the message came from
	PropertyOriginID    = "ORIGIN_MESSAGE_ID"
)

// KeySeparator stands between the keys in [PropertyKeys].
const KeySeparator = " "

// PropertyFramingBytes is what a property takes on the wire beside its name and value.
const PropertyFramingBytes = len(endOfName + endOfValue)

const endOfName, endOfValue = "\x01", "\x02"

// Properties are a message's properties as they travel: each is a name, 0x01, a value and 0x02.
// Nothing is escaped, so check text from outside with [ValidPropertyText].
type Properties string

// ValidPropertyText reports whether text can be a property's name or value. A separator in it
// would make extra properties, and a single message's properties travel in JSON, which needs UTF-8.
func ValidPropertyText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(text, endOfName+endOfValue)
}

// AppendProperty encodes one property. It leaves out an empty value, as RocketMQ's clients do.
func AppendProperty(buf []byte, name, value string) []byte {
	if value == "" {
		return buf
	}
	buf = append(append(buf, name...), endOfName...)
	return append(append(buf, value...), endOfValue...)
}

// AppendNumberProperty encodes a property with a decimal value, without allocating.
func AppendNumberProperty(buf []byte, name string, value int64) []byte {
	buf = append(append(buf, name...), endOfName...)
	return append(strconv.AppendInt(buf, value, 10), endOfValue...)
}

// Map decodes the properties. If a name has two values, the first that isn't empty counts: a broker
// appends a batch's properties to each member's own, including the UNIQ_KEY that Java's client
// gives the whole batch.
func (p Properties) Map() map[string]string {
	properties := map[string]string{}
	for name, value := range p.All() {
		if properties[name] == "" {
			properties[name] = value
		}
	}
	return properties
}

// Get returns the value that [Properties.Map] has for the name.
func (p Properties) Get(name string) string {
	if !strings.Contains(string(p), name) { // Most names that are asked for are absent.
		return ""
	}
	for n, value := range p.All() {
		if n == name && value != "" {
			return value
		}
	}
	return ""
}

// All yields each name and value in order, without allocating.
func (p Properties) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for pair := range strings.SplitSeq(string(p), endOfValue) {
			if name, value, ok := strings.Cut(pair, endOfName); ok && !yield(name, value) {
				return
			}
		}
	}
}

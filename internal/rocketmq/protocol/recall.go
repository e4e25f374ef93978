package protocol

import (
	"encoding/base64"
	"strings"
)

// Recall is a producer's request to take back a timed message. RocketMQ has it from 5.3.2.
type Recall struct {
	Group, Topic, Broker string
	// Handle is the encoded [RecallHandle] from the message's [SendResult].
	Handle string
}

// Frame encodes the request.
func (r Recall) Frame() *Frame {
	return &Frame{Code: RequestRecall, Fields: Fields{"producerGroup": r.Group, "topic": r.Topic, "bname": r.Broker, "recallHandle": r.Handle}}
}

// DecodeRecall reads a request with the code [RequestRecall].
func DecodeRecall(request *Frame) Recall {
	f := request.Fields
	return Recall{Group: f["producerGroup"], Topic: f["topic"], Broker: f["bname"], Handle: f["recallHandle"]}
}

// Recalled returns the response to a recall that has succeeded.
func Recalled(uniqueKey string) *Frame { return &Frame{Fields: Fields{"msgId": uniqueKey}} }

// RecallHandle names a timed message. It isn't opaque: a client decodes it to learn which broker to
// ask. It travels as URL-safe base64 of these words, with a space between them:
//
//	v1 topic broker due-ms unique-key [extra]
type RecallHandle struct {
	Topic, Broker string
	// DueMs is in decimal. Only a broker reads it.
	DueMs     string
	UniqueKey string
	// Extra is whatever follows RocketMQ's own five words. Clients and proxies carry it unread.
	Extra string
}

const handleVersion = "v1"

// Encode returns the handle as it travels. A space within one of RocketMQ's words becomes "_".
func (h RecallHandle) Encode() string {
	text := append(make([]byte, 0, 256), handleVersion...)
	for _, word := range [...]string{h.Topic, h.Broker, h.DueMs, h.UniqueKey} {
		text = append(append(text, ' '), strings.ReplaceAll(word, " ", "_")...)
	}
	if h.Extra != "" {
		text = append(append(text, ' '), h.Extra...)
	}
	return base64.URLEncoding.EncodeToString(text)
}

// DecodeRecallHandle is the reverse of [RecallHandle.Encode]. Like Java, it doesn't need the padding.
func DecodeRecallHandle(encoded string) (h RecallHandle, ok bool) {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	words := strings.SplitN(string(text), " ", 6)
	if err != nil || len(words) < 5 || words[0] != handleVersion {
		return h, false
	}
	h = RecallHandle{Topic: words[1], Broker: words[2], DueMs: words[3], UniqueKey: words[4]}
	if len(words) == 6 {
		h.Extra = words[5]
	}
	return h, true
}

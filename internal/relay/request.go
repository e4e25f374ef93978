package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// A property that speaks to the relay is the prefix and a field of the HTTP API, in capitals.
const (
	prefix           = "DELAYD_"
	propertyTopic    = prefix + "TOPIC"
	propertyOrderKey = prefix + "ORDER_KEY"
	propertyRoom     = prefix + "ROOM"
	propertyTTL      = prefix + "TTL"
	propertyCancel   = prefix + "CANCEL"
	// propertyRejected holds the reason, on a reject.
	propertyRejected = prefix + "REJECTED"
)

var (
	timeProperties   = []string{prefix + "DELAY", prefix + "DELAY_MS", prefix + "AT", prefix + "AT_MS"}
	submitProperties = append([]string{propertyTopic, message.PropertyID, propertyOrderKey, propertyRoom, propertyTTL}, timeProperties...)
	cancelProperties = []string{propertyCancel, propertyTopic, propertyOrderKey}
	knownProperties  = append([]string{propertyCancel}, submitProperties...)
)

// request is a message of the inbox, and what becomes of it.
type request struct {
	source *primitive.MessageExt
	// One of these is set, unless it is malformed.
	submit *redisstore.Request
	cancel *message.Ref
	// deliveredDueAt is set on a message that delayd has delivered before: its due time then.
	deliveredDueAt time.Time
	// tiedBefore has the sources of the messages that a cancel follows within its millisecond.
	tiedBefore []string

	// outcome is unset while it has to be tried again.
	outcome Outcome
	err     error
}

// dependsOnOrder reports whether an earlier request in another queue could have its id. One
// that its producer's client has named is the first with that id, or a retry of the first.
func (req *request) dependsOnOrder() bool {
	return req.cancel != nil || req.submit != nil && req.submit.ID != req.source.MsgId
}

func (req *request) isSame(other *request) bool {
	return req.source.QueueOffset == other.source.QueueOffset && req.position() == other.position()
}

func (r *Relay) read(source *primitive.MessageExt) *request {
	req := &request{source: source}
	properties := source.GetProperties()
	maps.DeleteFunc(properties, func(name, value string) bool { return name == "" || value == "" }) // as most clients do

	var err error
	if properties[propertyCancel] != "" {
		req.cancel, err = r.readCancel(properties)
	} else {
		req.submit, err = r.readSubmit(req, properties)
	}
	if err != nil {
		req.submit, req.cancel = nil, nil
		req.outcome, req.err = Invalid, err
	}
	return req
}

func (r *Relay) readCancel(properties map[string]string) (*message.Ref, error) {
	key := properties[propertyOrderKey]
	ref := message.Ref{ID: properties[propertyCancel], Topic: properties[propertyTopic], OrderKey: key, AnyKey: key == ""}
	err := cmp.Or(checkNames(properties, cancelProperties), ref.Validate())
	if err == nil && ref.Topic != "" {
		err = r.checkTopic(ref.Topic)
	}
	if invalid, ok := errors.AsType[*message.InvalidError](err); ok && invalid.Field == "id" {
		invalid.Field = propertyCancel
	}
	return &ref, err
}

func (r *Relay) readSubmit(req *request, properties map[string]string) (*redisstore.Request, error) {
	if err := cmp.Or(checkNames(properties, submitProperties), r.checkTopic(properties[propertyTopic])); err != nil {
		return nil, err
	}
	source := req.source
	m, err := readTimes(properties)
	if err != nil {
		return nil, err
	}
	if delay, relative := m.Due.Delay(); relative && r.isBackdated(source) {
		m.Due = message.At(r.store.Now().Add(delay))
	}
	// The message id is the producer's UNIQ_KEY, which its own retries keep.
	m.ID, m.Topic, m.Body = cmp.Or(properties[message.PropertyID], source.MsgId), properties[propertyTopic], source.Body
	m.OrderKey = cmp.Or(properties[propertyOrderKey], properties[convert.JavaShardingKey], properties[primitive.PropertyShardingKey])
	m.Room = cmp.Or(properties[propertyRoom], r.options.Room)
	m.Tag, m.Keys, m.Flag = source.GetTags(), convert.Keys(source.GetKeys()), source.Flag

	isReject := properties[propertyRejected] != ""
	if dueMs, err := strconv.ParseInt(properties[message.PropertyDueMs], 10, 64); err == nil {
		req.deliveredDueAt = time.UnixMilli(dueMs)
		convert.CountResend(properties)
	}
	maps.DeleteFunc(properties, func(name, _ string) bool { return message.IsReservedProperty(name) })
	properties[redisstore.PropertyStoredMs] = strconv.FormatInt(source.StoreTimestamp, 10)
	m.Properties = properties
	return &redisstore.Request{Message: m, CreatedAt: askedAt(source), Source: source.MsgId, Anew: isReject}, nil
}

// checkNames refuses a misspelt property, which would otherwise be dropped unseen.
func checkNames(properties map[string]string, allowed []string) error {
	for name := range properties {
		switch {
		case !strings.HasPrefix(strings.ToUpper(name), prefix), slices.Contains(allowed, name):
		case name == propertyRejected, name == message.PropertyDueMs:
			// A reject, or a message that delayd has delivered, can be sent again as it is.
		case slices.Contains(knownProperties, name):
			return wire.Invalid(name, "a cancel doesn't take it; send %s with at most %s and %s", propertyCancel, propertyTopic, propertyOrderKey)
		default:
			return fmt.Errorf("%.64q is no property of the relay; those are %s", name, strings.Join(knownProperties, ", "))
		}
	}
	return nil
}

func (r *Relay) checkTopic(topic string) error {
	if err := message.ValidateTopic(topic); err != nil || r.settings.allows(topic) {
		return err
	}
	if topic == r.settings.Inbox || topic == r.settings.Rejects {
		return wire.Invalid("topic", "%q is the relay's own; name the topic that consumers read", topic)
	}
	return wire.Invalid("topic", "the relay doesn't serve %q; use another, or have it added to relay-topics", topic)
}

// readTimes gives the due time and the TTL to the HTTP API's own decoder, so that both take and refuse the same.
func readTimes(properties map[string]string) (message.Message, error) {
	given := slices.DeleteFunc(slices.Clone(timeProperties), func(name string) bool { return properties[name] == "" })
	if len(given) != 1 {
		return message.Message{}, fmt.Errorf("it has %d due times; give exactly one of %s", len(given), strings.Join(timeProperties, ", "))
	}
	fields := map[string]json.RawMessage{}
	for _, name := range append(given, propertyTTL) {
		text, field := properties[name], strings.ToLower(strings.TrimPrefix(name, prefix))
		var err error
		switch {
		case text == "":
		case strings.HasSuffix(name, "_MS"):
			fields[field], err = json.Marshal(json.Number(text))
		default:
			fields[field], err = json.Marshal(text)
		}
		if err != nil {
			return message.Message{}, wire.Invalid(name, "%.40q is not a number of milliseconds; write it as 1500", text)
		}
	}
	object, _ := json.Marshal(fields) // Its values have just been encoded.
	return wire.DecodeMessage(object)
}

// reason is the request's error, with the API's field under the name that the producer knows.
func (req *request) reason() string {
	if invalid, ok := errors.AsType[*message.InvalidError](req.err); ok {
		if name := prefix + strings.ToUpper(invalid.Field); slices.Contains(knownProperties, name) {
			return name + ": " + invalid.Detail
		}
	}
	return req.err.Error()
}

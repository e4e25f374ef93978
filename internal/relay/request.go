package relay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

// The properties that instruct the relay. Most are the prefix and a field of the HTTP API, in capitals.
const (
	prefix           = "DELAYD_"
	propertyTopic    = prefix + "TOPIC"
	propertyOrderKey = prefix + "ORDER_KEY"
	propertyRoom     = prefix + "ROOM"
	propertyDelay    = prefix + "DELAY"
	propertyDelayMs  = prefix + "DELAY_MS"
	propertyAt       = prefix + "AT"
	propertyAtMs     = prefix + "AT_MS"
	propertyTTL      = prefix + "TTL"
	propertyCancel   = prefix + "CANCEL"
	// propertyRejected holds the reason, on a reject.
	propertyRejected = prefix + "REJECTED"
)

var (
	timeProperties   = []string{propertyDelay, propertyDelayMs, propertyAt, propertyAtMs}
	submitProperties = append([]string{propertyTopic, message.PropertyID, propertyOrderKey, propertyRoom, propertyTTL}, timeProperties...)
	cancelProperties = []string{propertyCancel, propertyTopic, propertyOrderKey}
	knownProperties  = append([]string{propertyCancel}, submitProperties...)
)

// request is a message of the inbox, and what becomes of it.
type request struct {
	source *primitive.MessageExt
	// One of submit and cancel is set, unless the message is malformed.
	submit *redisstore.Request
	cancel *message.Ref
	// deliveredDueAt is set on a message that delayd has delivered before: its due time then.
	deliveredDueAt time.Time
	// earlierSources is set on a cancel. It has the Source of each submit of its id that was stored
	// before it in the same millisecond: see [sameMillisecond].
	earlierSources []string

	// outcome is empty while the request is pending: untried, or to be tried again.
	outcome Outcome
	err     error
}

// dependsOnOrder reports whether an earlier request in another queue could have the same id. That can't
// be so for a submit whose id the producer's client made, unless it is a harmless retry.
func (req *request) dependsOnOrder() bool {
	return req.cancel != nil || req.submit != nil && req.submit.ID != req.source.MsgId
}

func (req *request) isSame(other *request) bool {
	return req.source.QueueOffset == other.source.QueueOffset && req.position() == other.position()
}

// read parses a message of the inbox. A malformed one gets the outcome Invalid.
func (r *Relay) read(source *primitive.MessageExt) *request {
	req := &request{source: source}
	d := convert.Read(&source.Message)
	var err error
	if d.Properties[propertyCancel] != "" {
		req.cancel, err = r.readCancel(&d)
	} else {
		req.deliveredDueAt = d.DueAt
		req.submit, err = r.readSubmit(&d, source)
	}
	if err != nil {
		req.submit, req.cancel = nil, nil
		req.outcome, req.err = Invalid, err
	}
	return req
}

func (r *Relay) readCancel(d *message.Delivery) (*message.Ref, error) {
	properties := d.Properties
	if d.ID != "" {
		properties[message.PropertyID] = d.ID // for checkNames to refuse
	}
	key := properties[propertyOrderKey]
	ref := message.Ref{ID: properties[propertyCancel], Topic: properties[propertyTopic], OrderKey: key, AnyKey: key == ""}
	err := cmp.Or(checkNames(properties, cancelProperties), ref.Validate())
	if err == nil && ref.Topic != "" {
		err = r.checkTopic(ref.Topic)
	}
	if bad, ok := errors.AsType[*message.InvalidError](err); ok && bad.Field == "id" {
		bad.Field = propertyCancel
	}
	return &ref, err
}

// readSubmit applies the relay's properties to the converted message, and removes them from it.
func (r *Relay) readSubmit(d *message.Delivery, source *primitive.MessageExt) (*redisstore.Request, error) {
	m, properties := &d.Message, d.Properties
	m.Topic = properties[propertyTopic]
	if err := cmp.Or(checkNames(properties, submitProperties), r.checkTopic(m.Topic), readDue(m), readTTL(m)); err != nil {
		return nil, err
	}
	if delay, relative := m.Due.Delay(); relative && r.isBackdated(source) {
		m.Due = message.At(r.options.Redis.Now().Add(delay))
	}
	m.ID = cmp.Or(m.ID, source.MsgId) // the producer's UNIQ_KEY, which its own retries keep
	m.OrderKey = cmp.Or(properties[propertyOrderKey], m.OrderKey)
	m.Room = properties[propertyRoom]
	convert.CountResend(d)

	isReject := properties[propertyRejected] != ""
	maps.DeleteFunc(properties, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
	properties[redisstore.PropertyStoredMs] = strconv.FormatInt(source.StoreTimestamp, 10)
	return &redisstore.Request{Message: *m, CreatedAt: delayStart(source), Source: source.MsgId, Anew: isReject}, nil
}

// checkNames refuses a misspelt property, which would otherwise be dropped unseen.
func checkNames(properties map[string]string, allowed []string) error {
	for name := range properties {
		switch {
		case !strings.HasPrefix(strings.ToUpper(name), prefix), slices.Contains(allowed, name):
		case name == propertyRejected: // A reject can be sent again as it is.
		case slices.Contains(knownProperties, name):
			return invalid(name, "a cancel doesn't take it; send %s with at most %s and %s", propertyCancel, propertyTopic, propertyOrderKey)
		default:
			return fmt.Errorf("%.64q is no property of the relay; those are %s", name, strings.Join(knownProperties, ", "))
		}
	}
	return nil
}

func (r *Relay) checkTopic(topic string) error {
	if err := message.ValidateTopic(topic); err != nil || r.scope.Contains(topic) {
		return err
	}
	if topic == r.settings.Inbox || topic == r.settings.Rejects {
		return invalid("topic", "%q is the relay's own; name the topic that consumers read", topic)
	}
	return invalid("topic", "the relay doesn't serve %q; use another, or have it added to relay-topics", topic)
}

// readDue sets the due time from whichever of its four properties the message has.
func readDue(m *message.Message) error {
	given := slices.DeleteFunc(slices.Clone(timeProperties), func(name string) bool { return m.Properties[name] == "" })
	if len(given) != 1 {
		return fmt.Errorf("it has %d due times; give exactly one of %s", len(given), strings.Join(timeProperties, ", "))
	}
	name := given[0]
	due, err := parseDue(name, m.Properties[name])
	if err != nil {
		return invalid(name, "%v", err)
	}
	if outOfRange, ok := errors.AsType[*message.InvalidError](due.Validate()); ok {
		return invalid(name, "%s", outOfRange.Detail)
	}
	m.Due = due
	return nil
}

func parseDue(property, text string) (message.Due, error) {
	switch property {
	case propertyDelay:
		delay, err := message.ParseDuration(text)
		return message.After(delay), err
	case propertyDelayMs:
		return timetext.DelayMs(text)
	case propertyAt:
		at, err := message.ParseTime(text)
		return message.At(at), err
	default:
		return timetext.AtMs(text)
	}
}

func readTTL(m *message.Message) (err error) {
	if text := m.Properties[propertyTTL]; text != "" {
		m.TTL, err = timetext.TTL(text)
	}
	if err != nil {
		return invalid(propertyTTL, "%v", err)
	}
	return nil
}

func invalid(field, format string, args ...any) error {
	return &message.InvalidError{Field: field, Detail: fmt.Sprintf(format, args...)}
}

// reason is the text of a reject. It names the property, where the error names a field of the API.
func (req *request) reason() string {
	if bad, ok := errors.AsType[*message.InvalidError](req.err); ok {
		if name := prefix + strings.ToUpper(bad.Field); slices.Contains(knownProperties, name) {
			return name + ": " + bad.Detail
		}
	}
	return req.err.Error()
}

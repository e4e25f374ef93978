package instruction

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/message"
)

// Prefix starts the name of every property that instructs delayd.
const Prefix = "DELAYD_"

// PropertyRejected holds the reason on a message that delayd has rejected. It instructs nothing, and
// is allowed so that a reject can be sent again as it is.
const PropertyRejected = Prefix + "REJECTED"

// Most properties are the prefix and a field of the HTTP API, in capitals.
const (
	propertyTopic      = Prefix + "TOPIC"
	propertyOrderKey   = Prefix + "ORDER_KEY"
	propertyRoom       = Prefix + "ROOM"
	propertyDelay      = Prefix + "DELAY"
	propertyDelayMs    = Prefix + "DELAY_MS"
	propertyAt         = Prefix + "AT"
	propertyAtMs       = Prefix + "AT_MS"
	propertyTTL        = Prefix + "TTL"
	propertyCancel     = Prefix + "CANCEL"
	propertyReplace    = Prefix + "REPLACE"
	propertyReschedule = Prefix + "RESCHEDULE"
)

var (
	actionProperties  = [...]string{Cancel: propertyCancel, Replace: propertyReplace, Reschedule: propertyReschedule}
	refProperties     = []string{propertyTopic, message.PropertyID, propertyOrderKey}
	contentProperties = []string{propertyRoom, propertyTTL}
	timeProperties    = []string{propertyDelay, propertyDelayMs, propertyAt, propertyAtMs}
	knownProperties   = slices.Concat(actionProperties[Cancel:], refProperties, contentProperties, timeProperties)
)

// Present reports whether a converted message asks anything of delayd. The properties that delayd puts
// on its own deliveries and rejects don't count, so a consumer can pass such a message on.
func Present(d *message.Delivery) bool {
	for name := range d.Properties {
		if hasPrefix(name) && name != PropertyRejected {
			return true
		}
	}
	return false
}

// MayChange is a quick test of whether a message could be a cancel, a replace or a reschedule.
func MayChange(m *primitive.Message) bool {
	return slices.ContainsFunc(actionProperties[Cancel:], func(name string) bool { return m.GetProperty(name) != "" })
}

// hasPrefix ignores case, so that a name in the wrong case is refused and not passed on unseen.
func hasPrefix(name string) bool {
	return len(name) >= len(Prefix) && strings.EqualFold(name[:len(Prefix)], Prefix)
}

// checkNames refuses a property that is misspelt, or that the action would ignore.
func checkNames(properties map[string]string, action Action) error {
	for name := range properties {
		isContent := slices.Contains(contentProperties, name)
		switch {
		case !hasPrefix(name), name == PropertyRejected:
		case !slices.Contains(knownProperties, name):
			return fmt.Errorf("%.64q is no property of delayd; those are %s", name, strings.Join(knownProperties, ", "))
		case action == Cancel && (isContent || slices.Contains(timeProperties, name)):
			return invalid(name, "a cancel doesn't take it; send %s with at most %s and %s", propertyCancel, propertyTopic, propertyOrderKey)
		case action == Reschedule && isContent:
			return invalid(name, "a reschedule changes only the due time; to change more, send the whole message with %s", propertyReplace)
		}
	}
	return nil
}

// Explain words an error for the producer of a message, whether it came from [Parse] or from the store.
// Where the error names a field of the HTTP API, it names the property that the producer set instead.
func Explain(err error, sent *primitive.Message) string {
	if errors.Is(err, message.ErrAmbiguous) {
		return fmt.Sprintf("%v: several messages have the id; say which with %s or %s", message.ErrAmbiguous, propertyTopic, propertyOrderKey)
	}
	bad, ok := errors.AsType[*message.InvalidError](err)
	if !ok {
		return err.Error()
	}
	names := []string{Prefix + strings.ToUpper(bad.Field)}
	switch {
	case names[0] == message.PropertyID:
		names = append(names, actionProperties[Cancel:]...)
	case slices.Contains(timeProperties, names[0]):
		names = timeProperties
	}
	for _, name := range names {
		if sent.GetProperty(name) != "" {
			return name + ": " + bad.Detail
		}
	}
	return err.Error()
}

func invalid(field, format string, args ...any) error {
	return &message.InvalidError{Field: field, Detail: fmt.Sprintf(format, args...)}
}

package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/delayd/delayd/message"
)

// maxFieldBytes bounds the headers that carry a message's fields. Many servers refuse
// a request with over 8 KiB of headers, and the rest of that is for the other headers.
const maxFieldBytes = 6 << 10

// maxSecrets bounds the signatures, so that they fit in what maxFieldBytes leaves.
const maxSecrets = 8

// setFields sets the headers that carry the message's fields, and leaves out those that are empty.
// It returns a [*message.InvalidError] if they can't carry the message.
func setFields(header http.Header, m *message.Message) error {
	for _, key := range m.Keys {
		if strings.Contains(key, " ") {
			detail := fmt.Sprintf("the topic goes to a webhook, which gets keys with spaces between them, "+
				"so it can't carry %q; give one word a key", key)
			return &message.InvalidError{Field: "keys", Detail: detail}
		}
	}
	set := func(name, value string) (size int) {
		// A space goes as %20 and never as +, so that decoders of paths and of forms agree.
		value = strings.ReplaceAll(value, "+", "%20")
		if value != "" {
			header.Set(name, value)
		}
		return len(value)
	}
	// The id isn't counted: it may be made after the check at submit, and must not tip the message over the limit.
	set("Delayd-Id", url.QueryEscape(m.ID))
	size := set("Delayd-Topic", m.Topic)
	size += set("Delayd-Source-Id", url.QueryEscape(m.SourceID))
	size += set("Delayd-Order-Key", url.QueryEscape(m.OrderKey))
	size += set("Delayd-Tag", url.QueryEscape(m.Tag))
	size += set("Delayd-Keys", url.QueryEscape(strings.Join(m.Keys, " ")))
	if m.Flag != 0 {
		size += set("Delayd-Flag", strconv.Itoa(int(m.Flag)))
	}
	properties := make(url.Values, len(m.Properties))
	for name, value := range m.Properties {
		properties.Set(name, value)
	}
	size += set("Delayd-Properties", properties.Encode())
	if size <= maxFieldBytes {
		return nil
	}
	field := "properties"
	if len(header.Get("Delayd-Keys")) > len(header.Get("Delayd-Properties")) {
		field = "keys"
	}
	detail := fmt.Sprintf("the topic goes to a webhook, which gets keys and properties as headers, and %d bytes "+
		"of those, once encoded, is over the limit of %d; move some into the body", size, maxFieldBytes)
	return &message.InvalidError{Field: field, Detail: detail, TooLarge: true}
}

// Check refuses a message that the headers can't carry whole: one that has a key with a space in
// it, or whose fields would make larger headers than servers commonly take.
func (d *Destination) Check(m *message.Message) error {
	if len(m.Properties) == 0 && len(m.Keys) == 0 {
		return nil // The other fields always fit.
	}
	return setFields(http.Header{}, m)
}

type signers []*standardwebhooks.Webhook

func newSigners(secrets string) (signers, error) {
	var all signers
	for _, secret := range strings.FieldsFunc(secrets, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, errors.New("the webhook secret is not base64; make one with `openssl rand -base64 32`")
		}
		all = append(all, signer)
	}
	if len(all) > maxSecrets || len(all) == 0 && secrets != "" {
		return nil, fmt.Errorf("the webhook has %d secrets; give 1 to %d, with commas between them", len(all), maxSecrets)
	}
	return all, nil
}

// sign sets the headers of the Standard Webhooks scheme. A receiver takes a request if any of its signatures is right.
func (all signers) sign(header http.Header, delivery *message.Delivery) error {
	now := time.Now()
	header.Set(standardwebhooks.HeaderWebhookID, delivery.DeliveryID)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	signatures := make([]string, len(all))
	for i, signer := range all {
		signature, err := signer.Sign(delivery.DeliveryID, now, delivery.Body)
		if err != nil {
			return fmt.Errorf("sign the webhook request: %w", err)
		}
		signatures[i] = signature
	}
	if len(all) > 0 {
		header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return nil
}

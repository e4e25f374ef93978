package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/message"
)

func TestAMessageIsHandledOnceAndOnlyWithTheRightSecret(t *testing.T) {
	const secret, otherSecret = "YW4gZXhhbXBsZSwgbm90IGEgcmVhbCBzZWNyZXQ=", "YW5vdGhlciBleGFtcGxlLCBhbHNvIG5vdCByZWFs"
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	var printed strings.Builder
	server := httptest.NewServer(&receiver{verifier: verifier, out: &printed})
	defer server.Close()

	deliver := func(signedWith, id string) (verdict message.Verdict) {
		destination, err := webhook.New(webhook.Options{URL: server.URL, Secret: signedWith})
		require.NoError(t, err)
		defer destination.Close()
		batch := []message.Delivery{{Message: message.Message{ID: id, Topic: "mail", Body: []byte("hi")}, DeliveryID: id, Attempt: 1}}
		destination.Send(t.Context(), batch, func(outcome message.Outcome, _ ...int) { verdict = outcome.Verdict })
		return verdict
	}
	assert.Equal(t, message.Failed, deliver(otherSecret, "forged"))
	assert.Equal(t, message.Accepted, deliver(secret, "welcome"))
	assert.Equal(t, message.Accepted, deliver(secret, "welcome"))

	server.Close()
	assert.Equal(t, "welcome on mail: hi\n", printed.String())
}

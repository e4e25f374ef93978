package webhook_test

import (
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/testing/destinationtest"
	"github.com/delayd/delayd/message"
)

func TestConformance(t *testing.T) {
	destinationtest.Run(t, destinationtest.Subject{
		Serve: func(tb testing.TB, _ string, receive destinationtest.Receiver) string {
			return serve(tb, func(w http.ResponseWriter, r *http.Request) {
				switch receive(decode(tb, r)) {
				case destinationtest.Accept:
				case destinationtest.Fail:
					w.WriteHeader(http.StatusInternalServerError)
				case destinationtest.Refuse:
					w.WriteHeader(http.StatusUnprocessableEntity)
				case destinationtest.Busy:
					w.WriteHeader(http.StatusTooManyRequests)
				case destinationtest.HangUp:
					panic(http.ErrAbortHandler)
				}
			}).Listener.Addr().String()
		},
		Open: func(tb testing.TB, addr string) dispatch.Destination {
			return connect(tb, webhook.Options{URL: "http://" + addr})
		},
	})
}

// decode reads a request as the manual tells a receiver to.
func decode(tb testing.TB, r *http.Request) message.Delivery {
	text := func(name string) string {
		decoded, err := url.PathUnescape(r.Header.Get(name))
		assert.NoError(tb, err, name)
		return decoded
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(r.Header.Get(name), 10, 64) // A header that is left out is 0.
		return n
	}
	body, err := io.ReadAll(r.Body)
	assert.NoError(tb, err)
	query, err := url.ParseQuery(r.Header.Get("Delayd-Properties"))
	assert.NoError(tb, err)
	properties := map[string]string{}
	for name := range query {
		properties[name] = query.Get(name)
	}
	return message.Delivery{
		DeliveryID: r.Header.Get("Webhook-Id"),
		DueAt:      time.UnixMilli(number("Delayd-Due-Ms")),
		Message: message.Message{
			ID: text("Delayd-Id"), Topic: r.Header.Get("Delayd-Topic"), Body: body, OrderKey: text("Delayd-Order-Key"),
			Tag: text("Delayd-Tag"), Keys: strings.Fields(text("Delayd-Keys")), Flag: int32(number("Delayd-Flag")),
			Properties: properties, SourceID: text("Delayd-Source-Id"),
		},
	}
}

package faults_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
)

func post(t *testing.T, server *httptest.Server, header http.Header) error {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader("body"))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := server.Client().Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestTheReceiverDecodesEveryField(t *testing.T) {
	var receiver faults.Receiver
	server := httptest.NewServer(&receiver)
	defer server.Close()

	require.NoError(t, post(t, server, http.Header{
		"Delayd-Topic": {"t"}, "Delayd-Id": {"a%2Fb"}, "Webhook-Id": {"d"}, "Delayd-Due-Ms": {"1000"}, "Delayd-Order-Key": {"key%201"},
		"Delayd-Tag": {"50%25+"}, "Delayd-Keys": {"x%20y"}, "Delayd-Properties": {"user=a%26b+c"}, "Delayd-Flag": {"-3"},
	}))
	arrivals, err := receiver.Take()
	require.NoError(t, err)
	require.Len(t, arrivals, 1)
	assert.Equal(t, faults.Arrival{
		Content: faults.Content{
			Topic: "t", ID: "a/b", Body: "body", Key: "key 1", Tag: "50%+", Keys: []string{"x", "y"},
			Properties: map[string]string{"user": "a&b c"}, Flag: -3,
		},
		DeliveryID: "d", Due: time.UnixMilli(1000), StoredAt: arrivals[0].StoredAt,
	}, arrivals[0])

	require.NoError(t, post(t, server, http.Header{"Delayd-Due-Ms": {"1000"}, "Delayd-Tag": {"50% off"}}))
	_, err = receiver.Take()
	assert.ErrorContains(t, err, "50% off")
}

func TestAHungReceiverReadsRequestsAndAnswersNone(t *testing.T) {
	var receiver faults.Receiver
	server := httptest.NewServer(&receiver)
	defer server.Close()
	header := http.Header{"Delayd-Due-Ms": {"1000"}}

	repair := receiver.Hang()
	outcome := make(chan error)
	go func() { outcome <- post(t, server, header) }()
	require.Eventually(t, func() bool { return receiver.Unanswered() == 1 }, time.Minute, time.Millisecond)
	repair()
	require.ErrorIs(t, <-outcome, io.EOF)
	require.NoError(t, post(t, server, header))

	arrivals, err := receiver.Take()
	require.NoError(t, err)
	require.Len(t, arrivals, 2)
	assert.True(t, arrivals[0].Unanswered)
	assert.False(t, arrivals[1].Unanswered)
}

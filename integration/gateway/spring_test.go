//go:build integration

package gateway_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// springLauncher is the main class of every jar that Spring Boot packages.
const springLauncher = "org.springframework.boot.loader.launch.JarLauncher"

func springOrders() servers.Jars { return servers.Application("../../examples/spring-orders") }

// springOrder is an order as the example's API gives it.
type springOrder struct {
	ID, State        string
	ChangedAt, PayBy time.Time
}

// springCall calls the example at its own default address, which is free in the sandbox.
func springCall(t *testing.T, method, path string) (order springOrder, status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:8080/orders"+path, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.NewDecoder(response.Body).Decode(&order))
	return order, response.StatusCode
}

func TestTheSpringExampleClosesUnpaidOrdersAndRecallsPaidOnes(t *testing.T) {
	t.Parallel()
	d := deploy(t, servers.V5, "order-timeouts")
	shop := servers.Watch(t, springOrders().Command(t, springLauncher, "--rocketmq.name-server="+d.node.Gateway))
	shop.Await(t, "Started OrdersApplication")

	// Held by delayd: a broker would refuse 30 days, and the API wouldn't know the message.
	paid, status := springCall(t, http.MethodPost, "?payWithin=30d")
	require.Equal(t, http.StatusOK, status)
	held, err := d.api.List(t.Context(), message.Query{Topic: d.topic, Key: paid.ID})
	require.NoError(t, err)
	require.Len(t, held.Messages, 1)
	timeout := held.Messages[0]
	assert.WithinDuration(t, paid.PayBy, timeout.DueAt, 0)

	springCall(t, http.MethodPost, "/"+paid.ID+"/pay")
	assert.Equal(t, message.Cancelled, d.status(t, timeout.ID).State)

	// This one is paid in time, but would be due before the unpaid one.
	prompt, _ := springCall(t, http.MethodPost, "?payWithin=4s")
	springCall(t, http.MethodPost, "/"+prompt.ID+"/pay")
	unpaid, _ := springCall(t, http.MethodPost, "?payWithin=5s")
	shop.Await(t, "Time is up for order "+unpaid.ID)

	closed, _ := springCall(t, http.MethodGet, "/"+unpaid.ID)
	assert.Equal(t, "CLOSED", closed.State)
	assert.False(t, closed.ChangedAt.Before(unpaid.PayBy), "closed at %s, before %s", closed.ChangedAt, unpaid.PayBy)
	_, status = springCall(t, http.MethodPost, "/"+unpaid.ID+"/pay")
	assert.Equal(t, http.StatusConflict, status)

	for _, order := range []springOrder{paid, prompt} {
		now, _ := springCall(t, http.MethodGet, "/"+order.ID)
		assert.Equal(t, "PAID", now.State)
		assert.NotContains(t, shop.Printed(), "Time is up for order "+order.ID)
	}
}

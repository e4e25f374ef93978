package client_test

import (
	"context"
	"net/http/httptest"

	"github.com/alicebob/miniredis/v2"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/testing/whole"
)

// startNode serves the API on loopback for an example, which has no testing.T.
func startNode() (serverURL string, stop func()) {
	redisServer := must(miniredis.Run())
	redisClient := must(connect.Open("redis://" + redisServer.Addr()))
	messages := must(whole.Open(context.Background(), redisClient, redisstore.Options{Shards: 1}))
	server := httptest.NewServer(httpapi.New(httpapi.Options{Intake: intake.New(messages, intake.Options{}), Store: messages}))
	return server.URL, func() {
		server.Close()
		_ = redisClient.Close()
		redisServer.Close()
	}
}

func startClient() (c *client.Client, stop func()) {
	serverURL, stop := startNode()
	return must(client.New(serverURL)), stop
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

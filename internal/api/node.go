package api

import (
	"context"
	_ "embed"
	"net/http"
	"strings"
	"time"
)

// readyTimeout is short, so that a prober hears "not ready" rather than nothing.
const readyTimeout = 2 * time.Second

//go:embed openapi.json
var openAPI string

const welcomeText = `This is delayd, which delivers messages when they are due.

Send one:  POST /v1/messages  {"topic": "orders", "body": "hello", "delay": "5s"}
Counts:    GET  /v1/stats
Metrics:   GET  /metrics
The API:   GET  /openapi.json`

func welcome(_ context.Context, w http.ResponseWriter, _ request) error {
	write(w, http.StatusOK, typeText, []byte(welcomeText))
	return nil
}

func describe(_ context.Context, w http.ResponseWriter, _ request) error {
	write(w, http.StatusOK, typeJSON, []byte(strings.TrimSpace(openAPI)))
	return nil
}

func healthy(_ context.Context, w http.ResponseWriter, _ request) error {
	write(w, http.StatusOK, typeJSON, []byte(`{"status":"ok"}`))
	return nil
}

func (s *server) scrape(_ context.Context, w http.ResponseWriter, r request) error {
	if s.metrics == nil {
		write(w, http.StatusOK, typeText, nil)
	} else {
		s.metrics.ServeHTTP(w, r.Request)
	}
	return nil
}

func (s *server) ready(ctx context.Context, w http.ResponseWriter, r request) error {
	if err := s.store.Ping(ctx); err != nil {
		return err
	}
	return healthy(ctx, w, r)
}

// Command webhook-receiver takes delayd's webhooks, checks their signatures, and prints each
// message once. See docs/guides/webhooks.md.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	address = "127.0.0.1:8080"
	// maxBodyBytes fits the largest payload that delayd takes.
	maxBodyBytes = 4 << 20
)

func main() {
	if err := run(os.Getenv("WEBHOOK_SECRET")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(secret string) error {
	if secret == "" {
		return errors.New("set WEBHOOK_SECRET to the value of delayd's --webhook-secret")
	}
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return fmt.Errorf("WEBHOOK_SECRET is not base64: %w", err)
	}
	server := &http.Server{Addr: address, Handler: &receiver{verifier: verifier, out: os.Stdout}, ReadTimeout: 10 * time.Second}
	return server.ListenAndServe()
}

type receiver struct {
	verifier *standardwebhooks.Webhook
	out      io.Writer
	// handled has the delivery ids seen so far. A real receiver keeps them in its database,
	// and stores each in the transaction that does the message's work.
	handled sync.Map
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, "unreadable body", http.StatusBadRequest)
		return
	}
	if err := rc.verifier.Verify(body, r.Header); err != nil {
		http.Error(w, "bad signature", http.StatusUnauthorized)
		return
	}
	if _, repeat := rc.handled.LoadOrStore(r.Header.Get("webhook-id"), true); repeat {
		return // The answer is 200 again, so that delayd stops sending it.
	}
	fmt.Fprintf(rc.out, "%s on %s: %s\n", r.Header.Get("Delayd-Id"), r.Header.Get("Delayd-Topic"), body)
}

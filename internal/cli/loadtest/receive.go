package loadtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/tail"
	"github.com/delayd/delayd/message"
)

// Receiver takes a topic's messages at their destination until ctx ends, and passes each one's id to arrive.
// It calls ready once it can miss none, with a description of where it listens.
type Receiver func(ctx context.Context, topic string, ready func(where string), arrive func(id string)) error

// FromRocketMQ reads the topic from its brokers.
func FromRocketMQ(reader tail.Reader) Receiver {
	return func(ctx context.Context, topic string, ready func(string), arrive func(string)) error {
		reader.Topic = topic
		reader.Listening = func(bool) { ready("RocketMQ at " + reader.NameServers[0]) }
		return reader.Run(ctx, func(m *primitive.MessageExt) error {
			arrive(m.GetProperty(message.PropertyID))
			return nil
		})
	}
}

// AsWebhook serves the topic's webhook on an address.
func AsWebhook(addr string) Receiver {
	return func(ctx context.Context, topic string, ready func(string), arrive func(string)) error {
		const requestTimeout, shutdownTimeout, maxHeaderBytes = 15 * time.Second, time.Second, 16 << 10
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			return fmt.Errorf("can't be the webhook: %w", err)
		}
		server := &http.Server{Handler: webhook(topic, arrive), ReadTimeout: requestTimeout, MaxHeaderBytes: maxHeaderBytes}
		ended := make(chan error, 1)
		go func() { ended <- server.Serve(listener) }()
		ready("the webhook at " + listener.Addr().String())
		select {
		case err := <-ended:
			return fmt.Errorf("the webhook stopped: %w", err)
		case <-ctx.Done():
		}
		// An answer that is cut off would make the node send its message again, to nobody.
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		_ = server.Shutdown(grace) // Close ends what is left.
		if err := errors.Join(server.Close(), <-ended); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}

func webhook(topic string, arrive func(id string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Delayd-Topic") != topic {
			// A real message must not end here. With 503 the node keeps it, and counts no failure.
			http.Error(w, "delayd bench takes only the topic "+topic, http.StatusServiceUnavailable)
			return
		}
		if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, message.MaxBodyBytes)); err != nil {
			http.Error(w, "the body didn't arrive whole", http.StatusServiceUnavailable)
			return
		}
		arrive(r.Header.Get("Delayd-Id")) // A run's ids have nothing to percent-encode.
		w.WriteHeader(http.StatusNoContent)
	}
}

// Command own-destination embeds delayd, and delivers to a function instead of a broker or a
// webhook. It shows that a retry keeps the order of a key's messages. See docs/guides/embedding.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/store"
)

func main() {
	redisURL := flag.String("redis", "redis://127.0.0.1:6379", "Redis's `URL`")
	flag.Parse()
	if err := run(context.Background(), *redisURL, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run schedules three events of one order, and returns once the last has been delivered.
func run(ctx context.Context, redisURL string, out io.Writer) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	redis, err := store.Connect(redisURL)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, redis.Close()) }()
	messages, err := store.Open(ctx, redis, store.Options{Namespace: "own-destination"})
	if err != nil {
		return err
	}

	destination := dispatch.SendFunc(func(_ context.Context, d *message.Delivery) message.Outcome {
		event := string(d.Body)
		if event == "shipped" && d.Attempt == 1 { // This stands for a real failure.
			fmt.Fprintln(out, event, "failed")
			return message.Outcome{Verdict: message.Unavailable, Err: errors.New("the database is down")}
		}
		fmt.Fprintln(out, event, "handled on attempt", d.Attempt)
		if event == "arrived" {
			stop()
		}
		return message.Outcome{Verdict: message.Accepted}
	})
	deliveries, err := scheduler.New(messages, destination, scheduler.Options{})
	if err != nil {
		return err
	}

	for _, event := range []string{"paid", "shipped", "arrived"} {
		m := message.Message{Topic: "orders", OrderKey: "4711", Body: []byte(event), Due: message.After(100 * time.Millisecond)}
		if err := messages.Submit(ctx, m)[0].Err; err != nil {
			return err
		}
	}
	return deliveries.Run(ctx)
}

package connect

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/wait"
)

const (
	// pingAfter is how long a subscription may be quiet, and then how long Redis has to answer.
	pingAfter        = 3 * time.Second
	resubscribeAfter = 250 * time.Millisecond
	// forbiddenWait spares a Redis whose ACL forbids the channels.
	forbiddenWait = time.Minute
)

// Subscribe passes on the channels' messages until ctx ends, and reconnects by itself. Each time it
// subscribes to a channel it passes an empty payload, since messages may have been missed.
func Subscribe(ctx context.Context, client redis.UniversalClient, channels []string, receive func(channel, payload string)) {
	for ctx.Err() == nil {
		pause := resubscribeAfter
		if redis.IsPermissionError(listen(ctx, client, channels, receive)) {
			pause = forbiddenWait
		}
		wait.Sleep(ctx, pause)
	}
}

// listen returns once its connection fails or falls silent. Left to itself, go-redis would ping a
// master that hangs, and never notice that no answer comes.
func listen(ctx context.Context, client redis.UniversalClient, channels []string, receive func(channel, payload string)) error {
	subscription := client.Subscribe(ctx, channels...)
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for pinged := false; ; {
		event, err := subscription.ReceiveTimeout(ctx, pingAfter)
		// The first timeout sends a ping. A second in a row is an error.
		pinged = errors.Is(err, os.ErrDeadlineExceeded) && !pinged
		if pinged {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return err
		}
		switch event := event.(type) {
		case *redis.Subscription:
			receive(event.Channel, "")
		case *redis.Message:
			receive(event.Channel, event.Payload)
		}
	}
}

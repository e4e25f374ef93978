// Command embedded runs delayd's store, scheduler and dispatch inside a program
// of your own, with no delayd server. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/scheduler/cron"
	"github.com/delayd/delayd/store"
)

type settings struct {
	redis, nameServer string
	delay             time.Duration
	cron              string
}

func main() {
	var s settings
	flag.StringVar(&s.redis, "redis", "redis://127.0.0.1:6379", "Redis's `URL`")
	flag.StringVar(&s.nameServer, "rocketmq", "127.0.0.1:9876", "the name server's `address`")
	flag.DurationVar(&s.delay, "delay", 5*time.Second, "how long the reminder waits")
	flag.StringVar(&s.cron, "cron", "@every 10s", "the `spec` of the recurring reminder")
	flag.Parse()

	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, logger)
	stop()
	if err != nil {
		logger.Error("failed", "error", err)
		os.Exit(1)
	}
}

// run delivers until ctx ends. The scheduler then finishes its sends and hands
// its shards over, and only after that do the deferred calls close what it uses.
func run(ctx context.Context, s settings, logger *slog.Logger) (err error) {
	redis, err := store.Connect(s.redis)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, redis.Close()) }()
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{NameServers: []string{s.nameServer}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	// The router is declared first because the two need each other. The store asks the router
	// whether a submitted message could ever be sent. The router's RocketMQ destination keeps
	// each topic's list of brokers in the store, so that all nodes send a key to the same queue.
	var router *dispatch.Router
	messages, err := store.Open(ctx, redis, store.Options{
		Namespace: "embedded",
		Logger:    logger,
		Check:     func(m *message.Message) error { return router.Check(m) },
	})
	if err != nil {
		return fmt.Errorf("opening the store: %w", err)
	}
	broker, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{cluster}, Memory: messages})
	if err != nil {
		return err
	}
	router, err = dispatch.NewRouter(dispatch.Route{Topics: []string{"reminders"}, Destination: broker})
	if err != nil {
		return err
	}
	deliveries, err := scheduler.New(messages, router, scheduler.Options{Logger: logger})
	if err != nil {
		return err
	}

	// Putting the same schedule again changes nothing, so every copy does it at every start.
	schedules := cron.New(messages, cron.Options{Logger: logger})
	stretch := message.Message{Topic: "reminders", Body: []byte("time to stretch")}
	if _, _, err := schedules.Put(ctx, message.Schedule{Name: "stretch", Cron: s.cron, Message: stretch}); err != nil {
		return fmt.Errorf("putting the schedule: %w", err)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return deliveries.Run(ctx) })
	group.Go(func() error { return schedules.Run(ctx) })
	group.Go(func() error { return remind(ctx, messages, s.delay, logger) })
	return group.Wait()
}

// remind stands for the rest of your program, which calls the store as it would call a client.
func remind(ctx context.Context, messages *store.Store, delay time.Duration, logger *slog.Logger) error {
	result := messages.Submit(ctx, message.Message{Topic: "reminders", Body: []byte("tea is ready"), Due: message.After(delay)})[0]
	if result.Err != nil {
		return fmt.Errorf("scheduling the reminder: %w", result.Err)
	}
	logger.Info("scheduled a reminder", "id", result.ID, "due", result.DueAt)
	return nil
}

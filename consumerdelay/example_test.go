package consumerdelay_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay"
)

//nolint:testableexamples // It needs a broker.
func ExampleNew() {
	// This line was: rocketmq.NewPushConsumer(
	c, err := consumerdelay.New(30*time.Minute,
		consumer.WithGroupName("close-unpaid"),
		consumer.WithNameServer([]string{"127.0.0.1:9876"}),
	)
	if err != nil {
		log.Fatal(err)
	}
	err = c.Subscribe("orders", consumer.MessageSelector{}, func(_ context.Context, orders ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		fmt.Printf("placed half an hour ago: %s\n", orders[0].Body)
		return consumer.ConsumeSuccess, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := c.Start(); err != nil {
		log.Fatal(err)
	}
	log.Print(http.ListenAndServe("127.0.0.1:8080", c.StatusHandler()))
	if err := c.Shutdown(); err != nil {
		log.Print(err)
	}
}

func ExampleConsumer_Status() {
	config := consumerdelay.Config{Delay: 6 * time.Hour, MaxMessages: 1000, MaxBytes: 16 << 20}
	c, err := config.New(consumer.WithGroupName("audit"))
	if err != nil {
		log.Fatal(err)
	}
	status := c.Status()
	fmt.Printf("%s: %s\n", status.Cause, status.Detail)
	// Output: not-started: Start has not been called, or has failed
}

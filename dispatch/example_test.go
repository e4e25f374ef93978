package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/message"
)

func ExampleNewRouter() {
	mailer, err := webhook.New(webhook.Options{URL: "http://localhost:8080/due"})
	if err != nil {
		log.Fatal(err)
	}
	router, err := dispatch.NewRouter(dispatch.Route{Topics: []string{"mail-*"}, Destination: mailer})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(router.Check(&message.Message{Topic: "mail-welcome"}))
	fmt.Println(router.Check(&message.Message{Topic: "orders"}))
	// Output:
	// <nil>
	// topic: no route matches "orders"; use a topic that has one, or add a route to the configuration
}

// A destination of your own is one function. Give it to a route, or straight to a scheduler.
func ExampleSendFunc() {
	printer := dispatch.SendFunc(func(_ context.Context, delivery *message.Delivery) message.Outcome {
		if delivery.ID == "shipped" {
			return message.Outcome{Verdict: message.Unavailable, Err: errors.New("out of paper")}
		}
		fmt.Println("printed", delivery.ID)
		return message.Outcome{Verdict: message.Accepted}
	})

	// The scheduler calls Send like this. "arrived" must not overtake "shipped", so it is not tried.
	var batch []message.Delivery
	for _, id := range []string{"paid", "shipped", "arrived"} {
		batch = append(batch, message.Delivery{Message: message.Message{ID: id, Topic: "orders", OrderKey: "order-7"}})
	}
	printer.Send(context.Background(), batch, func(outcome message.Outcome, indexes ...int) {
		switch outcome.Verdict {
		case message.Unavailable:
			fmt.Println("to be retried:", batch[indexes[0]].ID)
		case message.Skipped:
			fmt.Println("skipped:", batch[indexes[0]].ID)
		default:
		}
	})
	// Output:
	// printed paid
	// to be retried: shipped
	// skipped: arrived
}

package message_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/delayd/delayd/message"
)

func ExampleMessage_Validate() {
	m := message.Message{
		Topic: "orders",
		ID:    "order-4711",
		Body:  []byte(`{"action":"close"}`),
		Due:   message.After(30 * time.Minute),
	}
	fmt.Println(m.Validate())

	m.Properties = map[string]string{"DELAYD_ID": "3"}
	if invalid, ok := errors.AsType[*message.InvalidError](m.Validate()); ok {
		fmt.Println("the fault is in", invalid.Field)
	}
	// Output:
	// <nil>
	// the fault is in properties
}

func ExampleParseDuration() {
	for _, text := range []string{"1h30m", "7d", "PT15M", "90", "P1M"} {
		if d, err := message.ParseDuration(text); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(d)
		}
	}
	// Output:
	// 1h30m0s
	// 168h0m0s
	// 15m0s
	// "90" has no unit: seconds or milliseconds? Add one, as in 90s or 1500ms
	// "P1M" counts months or years, which have no fixed length; use days, as in 30d or P30D
}

func ExampleParseTime() {
	at, err := message.ParseTime("2030-01-02 09:00:00+08:00")
	fmt.Println(at.UTC(), err)
	// Output: 2030-01-02 01:00:00 +0000 UTC <nil>
}

package instruction_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/message"
)

var (
	inbox   = instruction.Send{ID: "UNIQ"}
	gateway = instruction.Send{ID: "UNIQ", Topic: "orders"}
	timer   = instruction.Send{ID: "UNIQ", Topic: "orders", Due: message.After(time.Minute)}
)

// sent takes properties as name=value;name=value, with _ for DELAYD_.
func sent(properties string) *primitive.Message {
	m := primitive.NewMessage("any", []byte("body"))
	for pair := range strings.SplitSeq(properties, ";") {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "_") {
			name = "DELAYD" + name
		}
		m.WithProperty(name, value)
	}
	return m
}

func parse(properties string, send instruction.Send) (instruction.Instruction, error) {
	return instruction.Parse(new(convert.Read(sent(properties))), send)
}

func TestEachWayToNameAnActionAndItsID(t *testing.T) {
	for properties, want := range map[string]string{
		"_DELAY=1s":                           "submit UNIQ",
		"_DELAY=1s;_ID=a":                     "submit a",
		"_DELAY=1s;_ID=a;_REPLACE=false":      "submit a",
		"_DELAY=1s;_REPLACE=a":                "replace a",
		"_DELAY=1s;_REPLACE=a;_ID=a":          "replace a",
		"_DELAY=1s;_REPLACE=True;_ID=a":       "replace a",
		"_DELAY=1s;_REPLACE=1":                "replace 1",
		"_DELAY=1s;_RESCHEDULE=a":             "reschedule a",
		"_DELAY=1s;_RESCHEDULE=true;_ID=a":    "reschedule a",
		"_CANCEL=a;_REJECTED=why":             "cancel a",
		"_CANCEL=true;_ID=a":                  "cancel a",
		"_CANCEL=true;_ID=true":               "cancel true",
		"_CANCEL=a;_REPLACE=false;_DUE_MS=17": "cancel a",
	} {
		in, err := parse(properties, gateway)
		require.NoError(t, err, properties)
		assert.Equal(t, want, fmt.Sprint(in.Action, " ", in.Ref.ID), properties)
		assert.Equal(t, message.Ref{ID: in.Ref.ID, Topic: "orders", AnyKey: true}, in.Ref, properties)
	}
}

func TestAMessageGetsItsFieldsAndKeepsNoInstruction(t *testing.T) {
	in, err := parse("_TOPIC=orders;_REPLACE=a;_DELAY_MS=5;_TTL=1m;_ROOM=hz;_ORDER_KEY=k;_REJECTED=why;TAGS=t;KEYS=1;user=7", inbox)
	require.NoError(t, err)
	assert.Equal(t, instruction.Instruction{
		Action: instruction.Replace, Ref: message.Ref{ID: "a", Topic: "orders", OrderKey: "k"}, NamesOrderKey: true,
		Message: message.Message{
			ID: "a", Topic: "orders", Body: []byte("body"), Due: message.After(5 * time.Millisecond), OrderKey: "k",
			Tag: "t", Keys: []string{"1"}, Room: "hz", TTL: time.Minute, Properties: map[string]string{"user": "7"},
		},
	}, in)
}

func TestATimerIsTheDueTimeUnlessAPropertyGivesOne(t *testing.T) {
	for properties, want := range map[string]time.Duration{"_ID=a": time.Minute, "_RESCHEDULE=a": time.Minute, "_DELAY=1h": time.Hour} {
		in, err := parse(properties, timer)
		require.NoError(t, err)
		assert.Equal(t, message.After(want), in.Message.Due, properties)
	}
}

func TestWhatIsUnclearIsRefusedWithItsFix(t *testing.T) {
	for _, c := range []struct {
		send             instruction.Send
		properties, want string
	}{
		{gateway, "_DELAY=1s;_REPLACE=true", `DELAYD_REPLACE: "true" names no message; set it to the id, or give the id in DELAYD_ID`},
		{gateway, "_DELAY=1s;_REPLACE=yes;_ID=a", `DELAYD_REPLACE: it names the id "yes", but DELAYD_ID is "a"`},
		{gateway, "_CANCEL=a;_REPLACE=a", "it has both DELAYD_CANCEL and DELAYD_REPLACE"},
		{gateway, "_RESCHEDULE=a", "it has 0 due times"},
		{gateway, "_RESCHEDULE=10m;_ID=a", "give the time in DELAYD_DELAY"},
		{gateway, "_RESCHEDULE=a;_DELAY=1s;_TTL=1m", "DELAYD_TTL: a reschedule changes only the due time"},
		{gateway, "_RESCHEDULE=..;_DELAY=1s", "DELAYD_RESCHEDULE: a URL can't carry"},
		{gateway, "_RESCHEDUEL=a;_DELAY=1s", `"DELAYD_RESCHEDUEL" is no property of delayd`},
		{gateway, "_TOPIC=mail;_DELAY=1s", `DELAYD_TOPIC: it is "mail", but the message was sent to "orders"`},
		{timer, "_CANCEL=a", "DELAYD_CANCEL: a cancel takes effect at once"},
		{inbox, "_REPLACE=a;_DELAY=1s", "DELAYD_TOPIC: it is missing"},
	} {
		_, err := parse(c.properties, c.send)
		require.Error(t, err, c.properties)
		assert.Contains(t, instruction.Explain(err, sent(c.properties)), c.want)
	}
}

func TestADeliveryThatIsPassedOnAsksForNothing(t *testing.T) {
	for properties, want := range map[string]bool{"_ID=a;_DUE_MS=17;_REJECTED=why;user=7": false, "_TTL=1s": true, "delayd_delay=1s": true} {
		assert.Equal(t, want, instruction.Present(new(convert.Read(sent(properties)))), properties)
	}
}

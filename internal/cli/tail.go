package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"
	"unicode/utf8"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/tail"
)

const tailExcerptBytes = 1000

func (a *app) tailCommand() *cobra.Command {
	var reader tail.Reader
	logging := config.Logging{LogLevel: slog.LevelWarn}
	var asJSON bool
	var login destination.Login
	command := &cobra.Command{
		Use:   "tail TOPIC",
		Short: "Read a RocketMQ topic, and print a line a message",
		Long: `Reads a RocketMQ topic and prints a line a message, until Ctrl-C. It misses
nothing that is stored after it says that it is listening, and waits for a topic
that doesn't exist yet. It joins none of your consumer groups and saves no
offset, so your consumers still get every message.`,
		Example: `  delayd tail orders
  delayd tail orders --rocketmq namesrv:9876 --from-start --json`,
		Args: arguments("TOPIC"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			reader.Topic = args[0]
			if err := mqgroup.CheckTopic(reader.Topic); err != nil {
				return usageError{err}
			}
			if reader.Dialer, err = dialerOf(&login); err != nil {
				return err
			}
			reader.Logger = a.logger(logging)
			reader.Listening = func(exists bool) {
				var note string
				if !exists {
					note = ", which doesn't exist yet"
				}
				a.hint("listening to %s%s (Ctrl-C stops)", reader.Topic, note)
			}
			show := func(m *primitive.MessageExt) error { return a.printf("%s\n", tailLine(m)) }
			if asJSON {
				show = func(m *primitive.MessageExt) error { return a.encodeJSON(newTailRecord(m)) }
			}
			return withBrokerHint(reader.Run(command.Context(), show))
		},
	}
	flags := command.Flags()
	addBrokerFlags(flags, &reader.NameServers, &login)
	flags.BoolVar(&reader.FromStart, "from-start", false, "begin with the oldest message that the broker still has")
	flags.BoolVar(&asJSON, "json", false, "print a JSON object a line, with the whole body")
	logging.AddLogFlags(flags)
	return command
}

func tailLine(m *primitive.MessageExt) string {
	d, stored := convert.Read(&m.Message), time.UnixMilli(m.StoreTimestamp)
	line := fmt.Sprintf("%s  %s", stored.Format(timeLayout), safe(cmp.Or(d.ID, m.MsgId)))
	if d.Tag != "" {
		line += "  tag " + safe(d.Tag)
	}
	if !d.DueAt.IsZero() {
		line += "  " + lateness(stored.Sub(d.DueAt)) + " late"
	}
	return line + "  " + excerpt(m.Body, tailExcerptBytes)
}

// tailRecord is a line of "tail --json". Its fields have the names that they have in the API.
type tailRecord struct {
	ID         string            `json:"id,omitempty"`
	Topic      string            `json:"topic"`
	DeliveryID string            `json:"delivery_id"`
	DueAtMs    int64             `json:"due_at_ms,omitempty"`
	StoredAtMs int64             `json:"stored_at_ms"`
	Queue      string            `json:"queue"`
	Offset     int64             `json:"offset"`
	Tag        string            `json:"tag,omitempty"`
	Keys       []string          `json:"keys,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Flag       int32             `json:"flag,omitempty"`
	Body       *string           `json:"body,omitempty"`
	BodyBase64 []byte            `json:"body_base64,omitempty"`
}

func newTailRecord(m *primitive.MessageExt) tailRecord {
	d := convert.Read(&m.Message)
	t := tailRecord{
		ID:         d.ID,
		Topic:      m.Topic,
		DeliveryID: m.MsgId,
		StoredAtMs: m.StoreTimestamp,
		Queue:      mqgroup.QueueName(m.Queue),
		Offset:     m.QueueOffset,
		Tag:        d.Tag,
		Keys:       d.Keys,
		Flag:       m.Flag,
		Properties: m.GetProperties(), // all of them, as any consumer sees them
	}
	if !d.DueAt.IsZero() {
		t.DueAtMs = d.DueAt.UnixMilli()
	}
	if utf8.Valid(m.Body) {
		t.Body = new(string(m.Body))
	} else {
		t.BodyBase64 = m.Body
	}
	return t
}

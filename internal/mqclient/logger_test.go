package mqclient

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
)

func TestTheClientIsQuietAtTheDefaultLevel(t *testing.T) {
	var output strings.Builder
	logger := clientLogger{slog.New(slog.NewTextHandler(&output, nil))}
	for _, log := range []func(string, map[string]any){logger.Debug, logger.Info, logger.Warning, logger.Error} {
		log("chatter", nil)
	}
	assert.Empty(t, output.String())
	logger.Fatal("broken", nil)
	assert.Contains(t, output.String(), "level=ERROR msg=broken")
}

func TestTheClientsLogsShowNoPayload(t *testing.T) {
	var output strings.Builder
	logger := clientLogger{slog.New(slog.NewTextHandler(&output, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	m := &primitive.MessageExt{Message: primitive.Message{Body: []byte("card number"), Queue: &primitive.MessageQueue{}}}
	logger.Warning("consume failed", map[string]any{
		"topic":         "orders",
		"underlayError": errors.New("refused"),
		"message":       m.String(),
		"messages":      []*primitive.MessageExt{m},
		"result":        m,
	})
	assert.Contains(t, output.String(), `msg="consume failed" component=rocketmq-client topic=orders underlayError=refused`+"\n")
	assert.NotContains(t, output.String(), "card number")
}

func TestAPanicThatTheClientWouldSwallowIsLogged(t *testing.T) {
	var output strings.Builder
	SetLogger(slog.New(slog.NewTextHandler(&output, nil)))
	primitive.WithRecover(func() { panic("out of range") })
	assert.Contains(t, output.String(), `level=ERROR msg="the RocketMQ client panicked" panic="out of range"`)
}

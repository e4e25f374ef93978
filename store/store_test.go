package store

import (
	"log/slog"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func TestEveryOptionReachesTheStore(t *testing.T) {
	options := Options{
		Namespace: "shop", Shards: 3, Receipts: time.Minute, DeadRetention: time.Hour, MaxTopics: 7,
		Durability: Durability{Memory: true, Replicas: 2, Fsync: true}, Logger: slog.Default(),
		Quota: func(topic string) Quota { return Quota{MaxWaiting: len(topic), MaxDelay: time.Second} },
		Check: func(*message.Message) error { return message.ErrQuota },
	}
	for field, value := range reflect.ValueOf(options).Fields() {
		assert.False(t, value.IsZero(), "this test must set %s", field.Name)
	}

	inner := options.inner()
	assert.Equal(t, redisstore.Quota{MaxWaiting: 6, MaxDelay: time.Second}, inner.Quota("orders"))
	assert.ErrorIs(t, inner.Check(nil), message.ErrQuota)
	inner.Quota, inner.Check = nil, nil
	assert.Equal(t, redisstore.Options{
		Namespace: "shop", Shards: 3, Receipts: time.Minute, DeadRetention: time.Hour, MaxTopics: 7,
		Durability: redisstore.Durability{Memory: true, Replicas: 2, Fsync: true}, Logger: slog.Default(),
	}, inner)
	assert.Nil(t, Options{}.inner().Quota)
}

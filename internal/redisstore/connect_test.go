package redisstore_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
)

func TestTheSchemeChoosesTheClient(t *testing.T) {
	for url, want := range map[string]redis.UniversalClient{
		"redis://127.0.0.1:1/2":                          &redis.Client{},
		"REDISS://user:p%2Fw@127.0.0.1:1":                &redis.Client{},
		"redis+cluster://127.0.0.1:1?addr=127.0.0.1:2":   &redis.ClusterClient{},
		"rediss+sentinel://127.0.0.1:1?master_name=main": &redis.Client{},
	} {
		client, err := redisstore.Connect(url)
		require.NoError(t, err, url)
		assert.IsType(t, want, client, url)
		require.NoError(t, client.Close())
	}
}

func TestABadURLNamesTheFixAndNeverThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"redis://":                                    "malformed",
		"127.0.0.1:6379":                              "redis://",
		"http://:hunter2@127.0.0.1":                   "must start with",
		"redis+ring://:hunter2@127.0.0.1":             "must start with",
		"redis://:hunter2%zz@127.0.0.1":               "percent-encoded",
		"redis://user:12/hunter2@127.0.0.1":           "percent-encoded",
		"redis://user:12#hunter2@127.0.0.1":           "percent-encoded",
		"redis://user:12?hunter2@127.0.0.1":           "%3F",
		"redis://:hunter2@127.0.0.1,127.0.0.2":        "?addr=",
		"redis://:hunter2@127.0.0.1/x":                "database",
		"redis+cluster://:hunter2@127.0.0.1/3":        "only database 0",
		"redis+sentinel://127.0.0.1?password=hunter2": "master_name",

		"redis+sentinel://127.0.0.1?master_name=m&password=hunter2%zz":     "percent-encode",
		"redis+sentinel://127.0.0.1?master_name=m&route_randomly=true":     "remove route_randomly",
		"redis+sentinel://127.0.0.1?master_name=m&replica_only=true":       "remove replica_only",
		"redis+cluster://:hunter2@127.0.0.1?read_only=true":                "remove read_only",
		"redis+cluster://:hunter2@127.0.0.1?route_by_latency=true":         "remove route_by_latency",
		"redis://:hunter2@127.0.0.1?tls_ca_file=ca.pem":                    "rediss",
		"rediss://:hunter2@127.0.0.1?tls_ca_file=":                         "tls_ca_file is empty",
		"rediss://:hunter2@127.0.0.1?tls_ca_file=testdata/missing.pem":     "tls_ca_file: open testdata/missing.pem",
		"rediss://:hunter2@127.0.0.1?tls_ca_file=connect.go":               "no certificate in PEM",
		"rediss://:hunter2@127.0.0.1?tls_cert_file=cert.pem":               "both tls_cert_file and tls_key_file",
		"rediss://127.0.0.1?tls_cert_file=connect.go&tls_key_file=keys.go": "not a certificate and its unencrypted key",
	} {
		_, err := redisstore.Connect(url)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "hunter2", url)
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	client := redistest.Memory(t)
	for want, options := range map[string]redisstore.Options{
		"namespace":      {Namespace: "a{b}"},
		"shards":         {Shards: 257},
		"receipts":       {Receipts: time.Millisecond},
		"dead retention": {DeadRetention: -1},
	} {
		_, err := redisstore.Open(t.Context(), client, options)
		assert.ErrorContains(t, err, want)
	}
}

func TestAFailedSubmitSaysThatRedisIsAwayAndGivesTheID(t *testing.T) {
	client := redistest.Memory(t)
	st, err := redisstore.Open(t.Context(), client, redisstore.Options{})
	require.NoError(t, err)
	require.NoError(t, client.Close())

	result := st.Submit(t.Context(), message.Message{Topic: "orders", Due: message.After(0)})[0]
	assert.ErrorIs(t, result.Err, redisstore.ErrUnavailable)
	assert.NotEmpty(t, result.ID)
}

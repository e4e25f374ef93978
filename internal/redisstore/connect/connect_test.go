package connect_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

func TestTheSchemeChoosesTheClient(t *testing.T) {
	for url, want := range map[string]redis.UniversalClient{
		"redis://127.0.0.1:1/2":                          &redis.Client{},
		"REDISS://user:p%2Fw@127.0.0.1:1":                &redis.Client{},
		"redis+cluster://127.0.0.1:1?addr=127.0.0.1:2":   &redis.ClusterClient{},
		"rediss+sentinel://127.0.0.1:1?master_name=main": &redis.Client{},
	} {
		client, err := connect.Open(url)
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

		"redis+sentinel://127.0.0.1?master_name=m&password=hunter2%zz":    "percent-encode",
		"redis+sentinel://127.0.0.1?master_name=m&route_randomly=true":    "remove route_randomly",
		"redis+sentinel://127.0.0.1?master_name=m&replica_only=true":      "remove replica_only",
		"redis+cluster://:hunter2@127.0.0.1?read_only=true":               "remove read_only",
		"redis+cluster://:hunter2@127.0.0.1?route_by_latency=true":        "remove route_by_latency",
		"redis://:hunter2@127.0.0.1?tls_ca_file=ca.pem":                   "rediss",
		"rediss://:hunter2@127.0.0.1?tls_ca_file=":                        "tls_ca_file is empty",
		"rediss://:hunter2@127.0.0.1?tls_ca_file=testdata/missing.pem":    "tls_ca_file: open testdata/missing.pem",
		"rediss://:hunter2@127.0.0.1?tls_ca_file=connect.go":              "no certificate in PEM",
		"rediss://:hunter2@127.0.0.1?tls_cert_file=cert.pem":              "both tls_cert_file and tls_key_file",
		"rediss://127.0.0.1?tls_cert_file=connect.go&tls_key_file=tls.go": "not a certificate and its unencrypted key",
	} {
		_, err := connect.Open(url)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "hunter2", url)
	}
}

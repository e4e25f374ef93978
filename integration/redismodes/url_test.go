//go:build integration

package redismodes_test

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
)

func tlsFiles(c *servers.Certificates) url.Values {
	return url.Values{"tls_ca_file": {c.CA}, "tls_cert_file": {c.Cert}, "tls_key_file": {c.Key}}
}

func TestANodeWorksThroughEachFormOfURLAsTheACLUser(t *testing.T) {
	t.Parallel()
	for _, f := range forms {
		// Each form also meets the oldest release, whose Cluster and Sentinel differ the most.
		for scheme, setup := range map[string]servers.RedisSetup{
			"redis":  {Password: adminPassword, Release: servers.Redis6},
			"rediss": {Password: adminPassword, TLS: servers.NewCertificates(t)},
		} {
			parallel(t, f.name+" "+scheme, func(t *testing.T) {
				d := f.start(t, setup, 1)
				url := d.withUser(t, redisstore.DefaultNamespace)
				if setup.TLS != nil {
					url = withParameters(url, tlsFiles(setup.TLS))
				}
				if f.name != cluster.name {
					url = withParameters(url, map[string][]string{"db": {"3"}})
				}
				require.True(t, strings.HasPrefix(url, scheme))

				n := startNode(t, url)
				n.works()
				n.ticks()
				n.drained()
				require.Equal(t, ok, n.readiness())
				require.NoError(t, n.Stop())
				d.requireNothingDenied(t)
				assert.NotContains(t, n.Log(), userPassword)
			})
		}
	}
}

func TestANodeThatCanNotConnectSaysWhy(t *testing.T) {
	t.Parallel()
	ours, theirs := servers.NewCertificates(t), servers.NewCertificates(t)
	secure := servers.RedisSetup{TLS: ours}.Start(t)
	locked := servers.RedisSetup{Password: adminPassword}.Start(t)
	misnamed := tlsFiles(ours)
	misnamed.Set("tls_server_name", "redis.example")
	watched := servers.RedisSetup{}.StartSentinel(t, 0)

	for name, c := range map[string]struct{ url, want string }{
		"no authority":            {secure.URL, "unknown authority"},
		"another authority":       {withParameters(secure.URL, tlsFiles(theirs)), "unknown authority"},
		"another name":            {withParameters(secure.URL, misnamed), "redis.example"},
		"no client certificate":   {withParameters(secure.URL, url.Values{"tls_ca_file": {ours.CA}}), "tls_cert_file"},
		"no TLS":                  {"redis://" + secure.Addr, "rediss://"},
		"no login":                {locked.URL, "refused the login"},
		"a wrong password":        {withLogin(t, locked.URL, "default", "hunter2"), "refused the login"},
		"an unknown master":       {watched.URL + "x", "master_name"},
		"a sentinel as a server":  {watched.Sentinels[0].URL, "redis+sentinel://"},
		"a server as a cluster":   {"redis+cluster://" + watched.Servers[0].Addr, "cluster support disabled"},
		"a cluster as one server": {servers.RedisSetup{}.StartCluster(t, 0).Masters[0].URL, "redis+cluster://"},
	} {
		t.Run(name, func(t *testing.T) {
			err := newNode(t, c.url).TryStart(t)
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestEachServerProvesItsOwnName(t *testing.T) {
	t.Parallel()
	certificates := servers.NewCertificates(t)
	url := withParameters(servers.RedisSetup{TLS: certificates}.StartSentinel(t, 0).URL, tlsFiles(certificates))

	// No certificate holds the first host's name. The other sentinels and the master have no need to.
	client := connect(t, strings.Replace(url, "127.0.0.1", "localhost", 1))

	require.NoError(t, client.Ping(t.Context()).Err())
}

// copyPEM copies a file as an editor on Windows might save it.
func copyPEM(t *testing.T, from, to string) {
	t.Helper()
	text, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(to, append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), 0o600))
}

func TestARenewedClientCertificateIsUsedWithoutARestart(t *testing.T) {
	t.Parallel()
	valid, invalid, dir := servers.NewCertificates(t), servers.NewCertificates(t), t.TempDir()
	files := &servers.Certificates{CA: filepath.Join(dir, "ca"), Cert: filepath.Join(dir, "cert"), Key: filepath.Join(dir, "key")}
	install := func(c *servers.Certificates) {
		copyPEM(t, c.Cert, files.Cert)
		copyPEM(t, c.Key, files.Key)
	}
	copyPEM(t, valid.CA, files.CA)
	install(invalid)
	client := connect(t, withParameters(servers.RedisSetup{TLS: valid}.Start(t).URL, tlsFiles(files)))
	require.Error(t, client.Ping(t.Context()).Err())

	install(valid)

	require.NoError(t, client.Ping(t.Context()).Err())
}

package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/httpapi/access"
)

const (
	nodeFile = "redis: redis://h\nrocketmq: h:1\n"
	// secret is a token, a key and base64 at once, and starts as a URL without a scheme does.
	secret = "//hunter2hunter2hunter2A"
)

func secretFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return "file:" + path
}

// start gathers and checks settings. It listens on nothing.
func start(t *testing.T, file string, environ []string, args ...string) (config.Server, error) {
	t.Helper()
	settings, _, err := load(t, file, environ, args...)
	if err == nil {
		err = settings.ValidateServe()
	}
	return settings, err
}

func TestListeningBeyondLoopbackNeedsATokenOrToBeAskedFor(t *testing.T) {
	for addr, loopback := range map[string]bool{
		"127.0.0.1:1": true, "127.8.9.1:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true, "LocalHost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "node.test:1": false, "127.0.0.1.node.test:1": false,
	} {
		if _, err := start(t, nodeFile, nil, "--listen", addr); loopback {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "--allow-unauthenticated", addr)
		}
		for _, fix := range []string{"allow-unauthenticated: true", "admin-token: " + secret, "tokens: {a: {roles: read, token: " + secret + "}}"} {
			_, err := start(t, nodeFile+fix, nil, "--listen", addr)
			assert.NoError(t, err)
		}
	}
}

func TestTokensComeFromTheFileAndTheFlag(t *testing.T) {
	settings, err := start(t, nodeFile+`tokens:
  shop: {token: shop-0123456789abcdef, roles: [Submit, read], topics: ["order-*", sms]}
  ops: {token: "env:OPS", roles: read}
`, []string{"OPS=ops-0123456789abcdef"}, "--admin-token", secret)
	require.NoError(t, err)
	assert.Equal(t, []access.Token{
		{Secret: "shop-0123456789abcdef", Grant: access.Grant{Roles: []access.Role{access.Submit, access.Read}, Topics: []string{"order-*", "sms"}}},
		{Secret: "ops-0123456789abcdef", Grant: access.Grant{Roles: []access.Role{access.Read}, Topics: []string{"*"}}},
		{Secret: secret, Grant: access.Everything()},
	}, settings.Tokens())
}

func TestASecretsFileAsPeopleSaveItGivesTheSameSecret(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(secret + "\r\n")
	require.NoError(t, err)
	for _, text := range []string{secret, secret + "\n", secret + "\r\n", "\ufeff" + secret + "\r\n", "\n " + secret + " \n\n", utf16} {
		settings, err := start(t, nodeFile, nil, "--admin-token", secretFile(t, text))
		require.NoError(t, err)
		assert.Equal(t, secret, settings.AdminToken)
	}
}

func TestEverySecretCanBeAReferenceWhereverItIsSet(t *testing.T) {
	const url = "redis://:hunter2@h"
	settings, err := start(t, `
rocketmq-access-key: env:SECRET
admin-token: file:/overridden/and/so/not/read
rocketmq-secret-key: `+secretFile(t, secret)+`
rocketmq-tls: unverified
clusters:
  own: {name-servers: "h:1", access-key: me, secret-key: "env:URL", tls: off}
  inheriting: {name-servers: "h:2"}
webhooks:
  hook: {url: "`+secretFile(t, "http://h/hunter2")+`", secret: "env:SECRET"}
routes: [{topics: a, to: hook}, {topics: "*", to: [own, inheriting]}]
`, []string{"SECRET=" + secret, "URL=" + url, "DELAYD_ADMIN_TOKEN=" + secretFile(t, secret)}, "--redis=env:URL")
	require.NoError(t, err)
	routing := settings.Routing()
	hook, _ := routing.Destinations[2].Settings.(*destination.Webhook)
	first, _ := routing.Destinations[0].Settings.(*destination.RocketMQ)
	second, _ := routing.Destinations[1].Settings.(*destination.RocketMQ)
	own, err := first.Login.Dialer()
	require.NoError(t, err)
	inheriting, err := second.Login.Dialer()
	require.NoError(t, err)
	assert.Equal(t, []string{url, url, "http://h/hunter2"}, []string{settings.Redis, own.Credentials.SecretKey, hook.URL})
	for _, got := range []string{settings.AdminToken, hook.Secret, inheriting.Credentials.AccessKey, inheriting.Credentials.SecretKey} {
		assert.Equal(t, secret, got)
	}
	assert.Nil(t, own.TLS)
	assert.True(t, inheriting.TLS.InsecureSkipVerify)
}

func TestPrintingHidesSecretsShowsReferencesAndChangesNothing(t *testing.T) {
	settings, flags, err := load(t, strings.ReplaceAll(nodeFile+`admin-token: $
rocketmq-secret-key: env:KEY
allow-unauthenticated: true
tls-cert: cert.pem
clusters: {a: {name-servers: "h:1", access-key: $, secret-key: $}, b: {name-servers: "h:1"}}
tokens: {shop: {token: $B, roles: submit}, ops: {token: "env:OPS", roles: admin}}
`, "$", secret), []string{"KEY=" + secret, "OPS=" + secret + "C"})
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, settings.Print(&text, flags))
	assert.NotContains(t, text.String(), "hunter2")
	for _, line := range []string{"rocketmq-secret-key: env:KEY", "token: env:OPS", "roles: submit", "allow-unauthenticated: true", "tls-cert: cert.pem"} {
		assert.Contains(t, text.String(), line)
	}
}

func TestABadAccessSettingNamesItsCauseAndNeverTheSecret(t *testing.T) {
	for file, want := range map[string]string{
		"admin-token: hunter2":                                      "line 3: admin-token: a token has 16 to 512",
		`admin-token: ""`:                                           "a token has 16 to 512",
		"admin-token: Bearer $":                                     "only ASCII letters",
		"admin-token: env:UNSET":                                    "line 3: env:UNSET holds nothing",
		"admin-token: env:$":                                        "takes a variable's name",
		"admin-token: file:/no/such":                                "can't read the secret: open /no/such",
		"admin-token: " + secretFile(t, "\n"):                       "holds nothing",
		"admin-token: " + secretFile(t, secret+"\n"+secret):         "several lines",
		"admin-token: " + secretFile(t, "TOKEN="+secret):            "only ASCII letters",
		"rocketmq-secret-key: " + secretFile(t, "hunter2\xe9"):      "is not text",
		"tokens: [$]":                                               "entries of the form",
		"tokens: {$: admin}":                                        "goes by a name",
		"tokens: {hunter2hunter2hunter2: admin}":                    "line 3: this token: it takes keys of its own",
		"tokens: {a: {token: $}}":                                   "roles is missing",
		"tokens: {a: {token: $, roles: write}}":                     "submit, read or admin",
		"tokens: {a: {token: $, roles: read, topic: a}}":            "did you mean topics?",
		"tokens: {a: {token: $, roles: read, topics: []}}":          "the list is empty",
		"tokens: {a: {token: 'env:UNSET', roles: read}}":            "line 3: token: env:UNSET holds nothing",
		"tokens: {a: {token: $, roles: read}}\nadmin-token: $":      "line 3: a has the same token as --admin-token",
		"allow-unauthenticated: sure":                               "true or false",
		"hosts: node.test:7480":                                     "no scheme or port",
		"tls-key: key.pem":                                          "go together",
		"rocketmq-secret-key: $":                                    "go together",
		"rocketmq-ca: ca.pem":                                       "set its tls to verify",
		"clusters: {a: {name-servers: 'h:1', access-key: hunter2}}": "line 3: a: RocketMQ's access-key and secret-key go together",
		"rocketmq-tls: verify\nrocketmq-ca: " + strings.TrimPrefix(secretFile(t, secret), "file:"): "holds no certificate",
	} {
		_, err := start(t, nodeFile+strings.ReplaceAll(file, "$", secret), nil)
		require.ErrorContains(t, err, want, file)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

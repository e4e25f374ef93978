package client_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/message"
)

func TestARefusedTokenIsNotTriedAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		r.node = httpapi.New(httpapi.Options{Intake: intake.New(r.store, intake.Options{}), Store: r.store, Tokens: []access.Token{
			{Secret: "admin", Grant: access.Everything()},
			{Secret: "reader", Grant: access.Grant{Roles: []access.Role{access.Read}, Topics: []string{"*"}}},
		}})
		for token, code := range map[string]string{"admin": "", "": "unauthorized", "unknown": "unauthorized", "reader": "forbidden"} {
			r.requests = nil
			c := must(client.New("http://node.test", client.WithToken(token), client.WithHTTPClient(&http.Client{Transport: r})))
			_, err := c.Submit(r.Context(), message.Message{Topic: "orders", Due: message.After(0)})
			assert.Len(r, r.requests, 1)
			if code == "" {
				assert.NoError(r, err)
				continue
			}
			failure, ok := errors.AsType[*client.Error](err)
			require.True(r, ok, err)
			assert.Equal(r, code, failure.Code)
			assert.False(r, failure.Retryable || failure.MaybeApplied)
		}
	})
}

func TestAPrivateAuthorityIsTrustedOnlyWhenNamed(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config = httpapi.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"topics":{}}`))
	}), slog.New(slog.DiscardHandler))
	server.StartTLS()
	defer server.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(server.Certificate())

	_, err := must(client.New(server.URL)).Stats(t.Context())
	assert.ErrorContains(t, err, "no secure connection")
	_, err = must(client.New(server.URL, client.WithTLS(trust))).Stats(t.Context())
	assert.NoError(t, err)

	_, err = client.New("http://node.test", client.WithTLS(trust))
	assert.ErrorContains(t, err, "write https://")
	_, err = client.New(server.URL, client.WithTLS(trust), client.WithHTTPClient(server.Client()))
	assert.ErrorContains(t, err, "no effect")
}

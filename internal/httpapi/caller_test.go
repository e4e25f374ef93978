package httpapi

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/httpapi/access"
)

func newToken(name string, role access.Role, topics ...string) access.Token {
	return access.Token{Secret: name + "-0123456789abcdef", Grant: access.Grant{Roles: []access.Role{role}, Topics: topics}}
}

var (
	adminToken  = newToken("admin", access.Admin, "*")
	submitToken = newToken("submit", access.Submit, "*")
	readToken   = newToken("read", access.Read, "*")
	// mailToken may do anything, but not to the topic orders.
	mailToken = newToken("mail", access.Admin, "mail-*", "sms")
)

// callOf makes a call for a route's pattern.
func callOf(pattern string) string {
	return strings.NewReplacer("{id}", "o1", "{name}", "s1", "{topic}", "orders", "{profile}", "heap", "{file}", "f", "{$}", "").Replace(pattern)
}

func TestEachRouteNeedsItsRole(t *testing.T) {
	open := []string{"GET /healthz", "GET /readyz", "GET /openapi.json", "GET /{$}", "GET /console/{file}"}
	submits := []string{"POST /v1/messages", "POST /v1/messages/batch", "POST /v1/messages/cancel", "PUT /v1/messages/{id}", "PATCH /v1/messages/{id}", "DELETE /v1/messages/{id}",
		"PUT /v1/schedules/{name}", "DELETE /v1/schedules/{name}", "POST /v1/schedules/{name}/pause", "POST /v1/schedules/{name}/resume", "POST /v1/schedules/{name}/run"}
	reads := []string{"GET /v1/messages/{id}", "GET /v1/messages", "GET /v1/stats", "GET /v1/forecast", "GET /v1/cluster", "GET /metrics",
		"GET /v1/topics/{topic}/dead", "GET /v1/schedules/{name}", "GET /v1/schedules", "POST /v1/schedules/preview"}
	withNode(t, func(n *node) {
		n.useTokens(submitToken, readToken, adminToken)
		for _, route := range n.api.routes() {
			isOpen := slices.Contains(open, route.pattern)
			for secret, want := range map[string]struct {
				allowed bool
				refusal int
			}{
				"":                 {isOpen, 401},
				"unknown":          {isOpen, 401},
				submitToken.Secret: {isOpen || slices.Contains(submits, route.pattern), 403},
				readToken.Secret:   {isOpen || slices.Contains(reads, route.pattern), 403},
				adminToken.Secret:  {allowed: true},
			} {
				status := n.send(bearing(secret, newRequest(callOf(route.pattern), ""))).Code
				if want.allowed {
					assert.NotContains(n, []int{401, 403}, status, "%s as %q", route.pattern, secret)
				} else {
					assert.Equal(n, want.refusal, status, "%s as %q", route.pattern, secret)
				}
			}
		}
	})
}

func TestARouteWithoutARoleCannotBeServed(t *testing.T) {
	assert.Panics(t, func() { new(server).handler(route{pattern: "GET /new"}) })
}

func TestOnlyTheWholeTokenIsAcceptedAndNoneIsRepeated(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken)
		secret := adminToken.Secret
		const missing, invalid = `Bearer realm="delayd"`, `Bearer realm="delayd", error="invalid_token"`
		for header, challenge := range map[string]string{
			"Bearer " + secret: "", "bearer   " + secret: "",
			"": missing, secret: missing, "Basic " + secret: missing,
			"Bearer": invalid, "Bearer " + secret[:len(secret)-1]: invalid, "Bearer " + secret + "0": invalid, "Bearer " + strings.ToUpper(secret): invalid,
		} {
			r := newRequest("GET /v1/stats", "")
			r.Header.Set("Authorization", header)
			a := n.send(r)
			assert.Equal(n, challenge, a.Header().Get("WWW-Authenticate"), header)
			assert.Equal(n, challenge != "", a.Code == 401 && a.fields["code"] == "unauthorized", header)
			assert.NotContains(n, a.Body.String()+n.log.String(), "0123456789")
		}
	})
}

func TestAnotherSitesPageCannotDriveANodeWithoutTokens(t *testing.T) {
	withNode(t, func(n *node) {
		accepted := 0
		for _, c := range []struct {
			who, host, origin, site string
			allowed                 bool
		}{
			{"curl", "127.0.0.1:7480", "", "", true},
			{"curl, by name", "LocalHost:7480", "", "", true},
			{"curl, over IPv6", "[::1]:7480", "", "", true},
			{"a listed name", "Example.com.:7480", "", "", true},
			{"the node's own page", "localhost:7480", "http://localhost:7480", "same-origin", true},
			{"the node's own page, not on loopback", "example.com:7480", "http://example.com:7480", "", true},
			{"the address bar", "localhost:7480", "", "none", true},
			{"another site", "127.0.0.1:7480", "https://other.test", "cross-site", false},
			{"another site's image", "127.0.0.1:7480", "", "cross-site", false},
			{"another port", "localhost:7480", "http://localhost:3000", "same-site", false},
			{"an old browser", "127.0.0.1:7480", "https://other.test", "", false},
			{"a sandboxed frame", "127.0.0.1:7480", "null", "", false},
			{"a rebound name", "other.test:7480", "http://other.test:7480", "same-origin", false},
			{"a rebound name's GET", "localhost.other.test:7480", "", "", false},
		} {
			for call, body := range map[string]string{"POST /v1/messages": order(), "GET /v1/messages": ""} {
				r := newRequest(call, body)
				r.Host = c.host
				r.Header.Set("Origin", c.origin)
				r.Header.Set("Sec-Fetch-Site", c.site)
				a := n.send(r)
				assert.Equal(n, c.allowed, a.Code < 300, c.who)
				assert.Equal(n, !c.allowed, a.fields["code"] == "cross_origin", c.who)
			}
			if c.allowed {
				accepted++
			}
		}
		assert.Equal(n, accepted, n.counts().Scheduled)
	})
}

func TestANodeWithTokensAnswersToAnyName(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(readToken)
		assert.Equal(n, 200, n.send(bearing(readToken.Secret, newRequest("GET http://delayd.test/v1/stats", ""))).Code)
	})
}

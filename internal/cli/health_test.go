package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

func TestHealthFindsANodeWithTokensByItsListenAddress(t *testing.T) {
	t.Parallel()
	node := startDev(t, "--admin-token", "a-token-of-enough-length")
	port := node.url[strings.LastIndex(node.url, ":"):]
	for _, host := range []string{"127.0.0.1", "localhost", "0.0.0.0", ""} {
		sh := shell{}.with("DELAYD_LISTEN=" + host + port)
		assert.Equal(t, "alive\n", sh.ok(t, "health"), host)
		assert.Equal(t, "ready\n", sh.ok(t, "health", "--ready"), host)
	}
}

func TestHealthOverTLSSendsNoTokenAndSaysWhyANodeIsNotReady(t *testing.T) {
	t.Parallel()
	node := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		if r.URL.Path != "/healthz" {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = w.Write(wire.AppendProblem(nil, wire.NewProblem(http.StatusServiceUnavailable, "store_full", "redis is full")))
		}
	}))
	defer node.Close()
	sh := shell{}.with("DELAYD_LISTEN="+node.Listener.Addr().String(), "DELAYD_TOKEN=hunter2", "DELAYD_ADMIN_TOKEN=hunter2")
	assert.Equal(t, "alive\n", sh.ok(t, "health"))
	assert.Contains(t, sh.fails(t, exitFailed, "health", "--ready"), "is not ready: redis is full")
}

func TestHealthFailsWhereThereIsNoNode(t *testing.T) {
	t.Parallel()
	assert.Contains(t, nobody(t).fails(t, exitFailed, "health"), "is not alive: connection refused")

	stranger := strings.TrimPrefix(serveHTTP(t, http.RedirectHandler("/login", http.StatusFound).ServeHTTP), "http://")
	assert.Contains(t, shell{}.fails(t, exitFailed, "health", "--listen", stranger), "302 Found; is that delayd's address?")
}

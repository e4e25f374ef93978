package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(target, etag string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	if etag != "" {
		r.Header.Set("If-None-Match", etag)
	}
	w := httptest.NewRecorder()
	Serve(w, r)
	return w
}

func TestThePageComesUnderAStrictPolicy(t *testing.T) {
	page := get("/", "")
	require.Equal(t, http.StatusOK, page.Code)
	assert.Equal(t, "text/html; charset=utf-8", page.Header().Get("Content-Type"))
	assert.Equal(t, "nosniff", page.Header().Get("X-Content-Type-Options"))
	sent := page.Header().Get("Content-Security-Policy")
	for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'", "trusted-types 'none'"} {
		assert.Contains(t, sent, directive)
	}
	assert.NotContains(t, sent, "unsafe")
}

func TestABrowserKeepsAFileOnlyWhileItIsUnchanged(t *testing.T) {
	icon := get("/console/icon.svg", "")
	assert.Equal(t, "no-cache", icon.Header().Get("Cache-Control"))
	assert.Equal(t, http.StatusNotModified, get("/console/icon.svg", icon.Header().Get("ETag")).Code)
	assert.Equal(t, http.StatusOK, get("/console/icon.svg", get("/", "").Header().Get("ETag")).Code)
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/console/", "/console/.", "/console/missing.js", "/console/index.html", "/console/..%2Fconsole.go", "/icon.svg"} {
		assert.Equal(t, http.StatusNotFound, get(target, "").Code, target)
	}
}

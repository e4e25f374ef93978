// Package console serves the web console: static files, which call the public
// API from the browser with the operator's token.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed assets
var assets embed.FS

// policy lets the page load its own files and call its own node. Requiring
// Trusted Types while allowing no policy makes the browser refuse every way of
// turning a string into markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the page at /, and its files at /console/{file}.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	name, content, ok := lookUp(r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentType(name))
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// The browser asks again at each load, so an upgrade shows at once.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

func lookUp(urlPath string) (name string, content []byte, ok bool) {
	const page = "index.html"
	if urlPath == "/" {
		name = page
	} else if name, ok = strings.CutPrefix(urlPath, "/console/"); !ok || name == page {
		return "", nil, false // The page's links are relative, and would break from there.
	}
	content, err := assets.ReadFile("assets/" + name)
	return name, content, err == nil
}

// contentType doesn't ask package mime, which believes the host's tables:
// some call a script plain text, and a browser then won't run it.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".html":
		return "text/html; charset=utf-8"
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	default:
		return "application/octet-stream"
	}
}

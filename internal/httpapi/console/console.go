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

// policy is the Content-Security-Policy. It lets the page load its own files and call its own node. Requiring
// Trusted Types while allowing no policy makes the browser refuse every way of
// turning a string into markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for package mime, which believes the host's tables: some call a script
// plain text, and a browser then won't run it.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve serves the page at /, and its files at /console/{file}.
func Serve(w http.ResponseWriter, r *http.Request) {
	name, content, ok := lookUp(r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// The browser asks again at each load, so an upgrade shows at once.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

func lookUp(urlPath string) (name string, content []byte, ok bool) {
	name, ok = strings.CutPrefix(urlPath, "/console/")
	if urlPath == "/" {
		name = "index.html"
	} else if !ok || name == "index.html" {
		return "", nil, false // The page's links are relative, and would break from /console/.
	}
	content, err := assets.ReadFile("assets/" + name)
	return name, content, err == nil
}

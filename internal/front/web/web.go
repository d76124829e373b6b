// Package web is the page that the server hosts. It is static, and uses only the public HTTP API.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed page
var page embed.FS

// Prefix is where the page's files are, but for its index.
const Prefix = "/page/"

// policy lets the page load and reach nothing but its own server.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; worker-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Handler serves the page at / and Prefix, with the manual's Markdown files beside it.
func Handler(manual fs.FS) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-DNS-Prefetch-Control", "off")
		w.Header().Set("Cache-Control", "no-cache")
		files, name := fs.FS(page), strings.TrimPrefix(r.URL.Path, "/")
		if name == "" {
			name = "page/index.html"
		} else if rest, ok := strings.CutPrefix(name, "page/manual/"); ok {
			files, name = manual, rest
		}
		if strings.HasSuffix(name, ".js") { // Windows may have another type on record
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		}
		http.ServeFileFS(w, r, files, name)
	})
}

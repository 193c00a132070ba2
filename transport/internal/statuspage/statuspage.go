// Package statuspage is the page that the admin listener shows to a browser.
//
// Its files hold no data, so they need no credentials. The page reads the admin
// API like any other caller, and asks for a token if that is refused.
package statuspage

import (
	"embed"
	"net/http"
)

//go:embed index.html ui
var files embed.FS

// contentPolicy lets the page load nothing from elsewhere, and makes the
// browser refuse to parse any string as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Serve answers GET / with the page, and GET /ui/{file} with its files.
func Serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	http.FileServerFS(files).ServeHTTP(w, r)
}

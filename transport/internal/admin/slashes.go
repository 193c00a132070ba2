package admin

import (
	"net/http"
	"net/url"
	"strings"
)

// http.ServeMux takes the segment %2F for the end of a path, so the client "/"
// would match no {id}. A segment of nothing but slashes therefore gets one more
// on its way into the mux, and loses it again before its handler.

func isSlashes(text string) bool { return text != "" && strings.Trim(text, "/") == "" }

func padSlashes(mux http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		segments := strings.Split(r.URL.EscapedPath(), "/")
		for i, segment := range segments {
			if text, _ := url.PathUnescape(segment); isSlashes(text) {
				segments[i] += "%2F"
			}
		}
		r.URL.RawPath = strings.Join(segments, "/")
		r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // It was a valid path before.
		mux.ServeHTTP(w, r)
	}
}

func unpadSlashes(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for segment := range strings.SplitSeq(r.Pattern, "/") {
			if name := strings.Trim(segment, "{}"); isSlashes(r.PathValue(name)) {
				r.SetPathValue(name, r.PathValue(name)[1:])
			}
		}
		next.ServeHTTP(w, r)
	}
}

package admin

import (
	"net/http"

	"github.com/weir-limiter/weir/transport/internal/web"
)

// explainUnknownRoutes gives the mux's own 404 and 405 the form of every other refusal.
func explainUnknownRoutes(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			w = unknownRoute{w}
		}
		mux.ServeHTTP(w, r)
	}
}

// unknownRoute keeps the mux's status and headers, and replaces its text.
type unknownRoute struct{ http.ResponseWriter }

func (u unknownRoute) WriteHeader(status int) {
	message := "the admin API has no such route; /openapi.yaml lists them. A slash in a name or an id is written %2F"
	if status == http.StatusMethodNotAllowed {
		message = "this route takes only " + u.Header().Get("Allow")
	}
	web.Refuse(u.ResponseWriter, status, message)
}

func (unknownRoute) Write(text []byte) (int, error) { return len(text), nil }

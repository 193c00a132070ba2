package admin

import (
	"net/http"
	"net/http/pprof"

	"github.com/weir-limiter/weir/transport/internal/caller"
)

// profileRoutes serves pprof. Viewers are kept out, because profiling slows the node.
func profileRoutes() []Route {
	return []Route{
		{http.MethodGet, "/debug/pprof/", caller.Admin, pprof.Index},
		{http.MethodGet, "/debug/pprof/profile", caller.Admin, pprof.Profile},
		{http.MethodGet, "/debug/pprof/trace", caller.Admin, pprof.Trace},
	}
}

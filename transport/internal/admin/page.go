package admin

import (
	"net/http"

	"github.com/weir-limiter/weir/transport/internal/caller"
	"github.com/weir-limiter/weir/transport/internal/statuspage"
)

// pageRoutes are the status page, whose files hold no data.
func pageRoutes() []Route {
	return []Route{
		{http.MethodGet, "/{$}", caller.Anyone, statuspage.Serve},
		{http.MethodGet, "/ui/{file}", caller.Anyone, statuspage.Serve},
	}
}

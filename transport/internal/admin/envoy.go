package admin

import (
	"net/http"

	"github.com/weir-limiter/weir/transport/internal/caller"
)

func (a *API) envoyRoutes() []Route {
	return []Route{{http.MethodGet, "/rlconfig", caller.Viewer, a.EnvoyRules}}
}

package admin

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/weir-limiter/weir/transport/internal/caller"
	"github.com/weir-limiter/weir/transport/internal/web"
)

func (a *API) historyRoutes() []Route {
	return []Route{{http.MethodGet, "/history", caller.Viewer, a.getHistory}}
}

func (a *API) getHistory(w http.ResponseWriter, r *http.Request) {
	since, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("since"), "0"), 10, 64)
	if err != nil {
		web.Refuse(w, http.StatusBadRequest, "since: must be a Unix time in whole seconds")
		return
	}
	web.WriteJSON(w, http.StatusOK, a.Node.History(r.Context(), since))
}

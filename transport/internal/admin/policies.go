package admin

import (
	"cmp"
	"net/http"

	"github.com/weir-limiter/weir/policy/store"
	"github.com/weir-limiter/weir/transport/internal/caller"
)

func (a *API) policyRoutes() []Route {
	return []Route{
		{http.MethodGet, "/policies", caller.Viewer, a.listPolicies},
		{http.MethodPost, "/policies", caller.Admin, a.createPolicy},
		{http.MethodGet, "/policies/{name}", caller.Viewer, a.getPolicy},
		{http.MethodPut, "/policies/{name}", caller.Admin, a.updatePolicy},
		{http.MethodDelete, "/policies/{name}", caller.Admin, a.deletePolicy},
		{http.MethodGet, "/policies/{name}/history", caller.Viewer, a.getPolicyHistory},
		{http.MethodGet, "/policies/{name}/diff", caller.Viewer, a.getPolicyDiff},
		{http.MethodPost, "/policies/{name}/rollback", caller.Admin, a.rollBackPolicy},
	}
}

func (a *API) listPolicies(w http.ResponseWriter, _ *http.Request) {
	readStore(a, w, func(s *store.Store, _ int64) (map[string][]store.Policy, error) {
		return map[string][]store.Policy{"policies": s.Policies()}, nil
	})
}

func (a *API) getPolicy(w http.ResponseWriter, r *http.Request) {
	readStore(a, w, func(s *store.Store, _ int64) (*store.Policy, error) { return s.Policy(r.PathValue("name")) })
}

func (a *API) getPolicyHistory(w http.ResponseWriter, r *http.Request) {
	readStore(a, w, func(s *store.Store, _ int64) (map[string][]store.Revision, error) {
		history, err := s.History(r.PathValue("name"))
		return map[string][]store.Revision{"versions": history}, err
	})
}

func (a *API) getPolicyDiff(w http.ResponseWriter, r *http.Request) {
	readStore(a, w, func(s *store.Store, _ int64) (*store.Diff, error) {
		from, fromErr := store.ParseVersion("from", r.URL.Query().Get("from"))
		to, toErr := store.ParseVersion("to", r.URL.Query().Get("to"))
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		}
		return s.Diff(r.PathValue("name"), from, to)
	})
}

func (a *API) createPolicy(w http.ResponseWriter, r *http.Request) {
	if request := decodeBody(w, r, store.DecodePolicy); request != nil {
		a.change(w, r, store.CreatePolicy, request)
	}
}

func (a *API) updatePolicy(w http.ResponseWriter, r *http.Request) {
	if request := decodeBody(w, r, store.DecodePolicy); request != nil {
		request.Name = r.PathValue("name")
		request.Policy.Name = cmp.Or(request.Policy.Name, request.Name)
		a.change(w, r, store.UpdatePolicy, request)
	}
}

func (a *API) rollBackPolicy(w http.ResponseWriter, r *http.Request) {
	if request := decodeBody(w, r, store.DecodeRollBack); request != nil {
		request.Name = r.PathValue("name")
		a.change(w, r, store.RollBackPolicy, request)
	}
}

func (a *API) deletePolicy(w http.ResponseWriter, r *http.Request) {
	version, err := store.ParseVersion("version", r.URL.Query().Get("version"))
	if err != nil {
		writeStoreError(w, err)
		return
	}
	a.change(w, r, store.DeletePolicy, &store.Request{Name: r.PathValue("name"), Version: version, Note: r.URL.Query().Get("note")})
}

// Package forwardauth answers the subrequests that nginx, Traefik, Caddy and
// HAProxy send to ask whether a request may pass.
package forwardauth

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/transport/internal/httpapi"
)

// Limiter decides checks. A *cluster.Node is one.
type Limiter interface {
	Check(ctx context.Context, check cluster.Check) (cluster.Answer, error)
}

// Handler serves /auth and /auth/nginx. Neither looks at its own method, query
// or body: proxies pass on the client's.
type Handler struct {
	limiter       Limiter
	logger        *slog.Logger
	policies      atomic.Pointer[policy.Set]
	warnUntrusted sync.Once
}

// New returns a handler that follows the gateway section of policies.
func New(limiter Limiter, policies *policy.Set, logger *slog.Logger) *Handler {
	h := &Handler{limiter: limiter, logger: logger}
	h.SetPolicies(policies)
	return h
}

// SetPolicies takes the gateway section of a changed policy file.
func (h *Handler) SetPolicies(policies *policy.Set) { h.policies.Store(policies) }

// ServeAuth is for proxies that relay a refusal to the client as it is.
func (h *Handler) ServeAuth(w http.ResponseWriter, r *http.Request) {
	switch status, err := h.decide(w, r); {
	case err != nil:
		http.Error(w, err.Error(), status)
	case status != http.StatusOK:
		http.Error(w, http.StatusText(status), status)
	}
}

// ServeNginx is for auth_request, which turns every refusal but 401 and 403
// into a 500. It refuses with 403, and gives the status that is meant in
// X-Weir-Status. It sends no body, or nginx would not reuse the connection.
func (h *Handler) ServeNginx(w http.ResponseWriter, r *http.Request) {
	status, err := h.decide(w, r)
	w.Header().Set("Content-Length", "0")
	undecided := err != nil && status != http.StatusBadRequest
	if status != http.StatusOK && !undecided {
		w.Header().Set("X-Weir-Status", strconv.Itoa(status))
		status = http.StatusForbidden
	}
	w.WriteHeader(status)
}

// decide sets the quota headers, and returns the status that the client should
// get. The error says why there is no verdict.
func (h *Handler) decide(w http.ResponseWriter, r *http.Request) (status int, err error) {
	w.Header().Set("Cache-Control", "no-store")
	keys, err := h.keys(r)
	if err != nil {
		return http.StatusBadRequest, err
	}
	answer, err := h.limiter.Check(r.Context(), cluster.Check{Keys: keys})
	if _, bad := errors.AsType[*cluster.InputError](err); bad {
		return http.StatusBadRequest, err
	} else if err != nil {
		return http.StatusServiceUnavailable, err
	}
	httpapi.SetHeaders(w.Header(), &answer)
	return httpapi.StatusCode(&answer), nil
}

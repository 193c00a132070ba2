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
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
	"github.com/weir-limiter/weir/transport/internal/httpapi"
)

// Limiter decides checks. A *cluster.Node is one.
type Limiter interface {
	Check(ctx context.Context, check cluster.Check) (cluster.Answer, error)
	Policies() *policy.Set
}

// Handler serves /auth and /auth/nginx. Neither looks at its own method, query
// or body: proxies pass on the client's.
type Handler struct {
	limiter       Limiter
	logger        *slog.Logger
	warnUntrusted sync.Once
	// logPace keeps bad requests from filling the log.
	logPace rate.Sometimes
}

// New returns a handler that follows the gateway section of the limiter's policies.
func New(limiter Limiter, logger *slog.Logger) *Handler {
	return &Handler{limiter: limiter, logger: logger, logPace: rate.Sometimes{Interval: time.Minute}}
}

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
// X-Weir-Status. It sends no body, or nginx would not reuse the connection, so
// the cause of a 400 is in X-Weir-Error.
func (h *Handler) ServeNginx(w http.ResponseWriter, r *http.Request) {
	status, err := h.decide(w, r)
	w.Header().Set("Content-Length", "0")
	if status == http.StatusBadRequest {
		w.Header().Set("X-Weir-Error", err.Error())
		h.logPace.Do(func() { h.logger.Warn("a request from nginx was refused", "error", err) })
	}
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
	original, err := h.original(r)
	if err != nil {
		return http.StatusBadRequest, err
	}
	answer, err := h.limiter.Check(r.Context(), cluster.Check{Keys: []cluster.Key{{Request: original}}})
	if bad, ok := errors.AsType[*cluster.InputError](err); ok {
		return http.StatusBadRequest, explain(bad, r.Header)
	} else if err != nil {
		return http.StatusServiceUnavailable, err
	}
	httpapi.SetHeaders(w.Header(), &answer)
	// A denial is not marked, since proxies relay its headers to the client.
	if why := answer.Degradation(); why != "" && answer.Allowed {
		w.Header().Set("X-Weir-Degraded", why)
	}
	return httpapi.StatusCode(&answer), nil
}

package server

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir-limiter/weir/transport/internal/admin"
	"github.com/weir-limiter/weir/transport/internal/forwardauth"
	"github.com/weir-limiter/weir/transport/internal/grpcapi"
	"github.com/weir-limiter/weir/transport/internal/httpapi"
	"github.com/weir-limiter/weir/transport/internal/intake"
	"github.com/weir-limiter/weir/transport/internal/rls"
	"github.com/weir-limiter/weir/transport/internal/tracing"
	"github.com/weir-limiter/weir/transport/internal/web"
)

// This file says what answers on each listener. The node is running by then.

func (s *Server) grpcService(budget *intake.Budget) service {
	transport := insecure.NewCredentials()
	if s.guards.grpcTLS != nil {
		transport = credentials.NewTLS(s.guards.grpcTLS)
	}
	server := grpcapi.New(s.limiter, s.logger, s.config.MaxConnectionAge, grpc.Creds(budget.Meter(transport)))
	server.Guard(s.guards.callers.guardGRPC)
	s.envoy.Register(server)
	server.AddHealthName(rls.HealthName)
	return server
}

func (s *Server) httpService(budget *intake.Budget) service {
	mux := httpapi.Routes(s.limiter)
	mux.Handle("GET /startupz", httpapi.Startup(func() bool { return s.node.Status().Settled }))
	mux.Handle("GET /metrics", s.metrics.Handler())
	auth := forwardauth.New(s.limiter, s.logger)
	mux.HandleFunc("/auth", auth.ServeAuth)
	mux.HandleFunc("/auth/nginx", auth.ServeNginx)
	mux.HandleFunc("/json", s.envoy.ServeJSON)
	mux.Handle("/healthcheck", rls.Healthcheck(s.limiter.Ready))
	var handler http.Handler = mux
	if s.traces.exporter != nil {
		handler = tracing.Continue(mux)
	}
	return s.webService(budget, s.guards.callers.guardHTTP(handler))
}

func (s *Server) adminService(budget *intake.Budget) service {
	api := &admin.API{Node: s.node, EnvoyRules: s.envoy.ServeRules, Envoy: s.envoy.Service}
	return s.webService(budget, admin.NewHandler(api.Routes(), s.guards.admins))
}

func (s *Server) metricsService(budget *intake.Budget) service {
	path, metrics := cmp.Or(s.config.MetricsPath, "/metrics"), s.metrics.Handler()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			web.Refuse(w, http.StatusNotFound, "this listener serves only "+path)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	return web.NewServer(budget.MeterBodies(s.guards.callers.guardMetrics(handler)), s.logger, s.config.MaxConnectionAge)
}

func (s *Server) webService(budget *intake.Budget, handler http.Handler) service {
	server := web.NewServer(budget.MeterBodies(handler), s.logger, s.config.MaxConnectionAge)
	if s.guards.tls == nil {
		return server
	}
	return overTLS{server, s.guards.tls}
}

type overTLS struct {
	service
	config *tls.Config
}

func (o overTLS) Serve(socket net.Listener) error {
	return o.service.Serve(tls.NewListener(socket, o.config))
}

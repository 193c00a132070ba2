package rls

import (
	"context"
	"fmt"
	"net/http"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/weir-limiter/weir/transport/internal/web"
)

// ServeJSON is envoyproxy/ratelimit's /json: a RateLimitRequest in protobuf's
// JSON form, with any method. It answers 200, or 429 when over the limit. Any
// error of the service is a 400, as it is there.
func (s *Service) ServeJSON(w http.ResponseWriter, r *http.Request) {
	body, ok := web.ReadBody(w, r)
	if !ok {
		return
	}
	wire, err := jsonToWire(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response, err := s.answerDecoded(r.Context(), wire)
	if err != nil {
		http.Error(w, status.Convert(err).Message(), http.StatusBadRequest)
		return
	}
	body, err = protojson.Marshal(response)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if response.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(body) // The caller has gone.
}

func (s *Service) answerDecoded(ctx context.Context, wire []byte) (*rlsv3.RateLimitResponse, error) {
	encoded, err := s.answer(ctx, wire)
	if err != nil {
		return nil, err
	}
	response := new(rlsv3.RateLimitResponse)
	return response, proto.Unmarshal(encoded, response)
}

// jsonToWire lets both ways in share one decoder.
func jsonToWire(body []byte) ([]byte, error) {
	var request rlsv3.RateLimitRequest
	if err := protojson.Unmarshal(body, &request); err != nil {
		return nil, fmt.Errorf("the body is not a RateLimitRequest: %w", err)
	}
	return proto.Marshal(&request)
}

// ServeRules is envoyproxy/ratelimit's /rlconfig: the rules in force, one a line.
func (s *Service) ServeRules(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for _, line := range s.rules.Load().Dump() {
		fmt.Fprintln(w, line)
	}
}

// Healthcheck returns envoyproxy/ratelimit's /healthcheck: 200 with the body
// OK while ready reports true, and otherwise 500.
func Healthcheck(ready func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not ready", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "OK")
	}
}

// Package driver speaks each of weir's APIs for the load generator.
package driver

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/weir-limiter/weir/algorithms"
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/convert"
	"github.com/weir-limiter/weir/loadtest/internal/load"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// Dial connects to a host:port, in the background, and over TLS unless that is nil.
type Dial func(addr string, secure *tls.Config) (load.Conn, error)

// API is one way of calling a rate limiter.
type API struct {
	Name string
	Dial Dial
	// DialAny, if the API's client has that, moves on to the next address when a node fails, and sends its calls again.
	DialAny func(addrs []string) (load.Conn, error)
	// HTTP says that the API is on the HTTP listener, and not the gRPC one.
	HTTP bool
	// Batch is the default number of checks in a call, and MaxBatch the most, if that is more than 1.
	Batch, MaxBatch int
	// Callers is the default number of calls outstanding in a closed loop, and
	// MaxCallers the most at a fixed rate.
	Callers, MaxCallers int
}

// The APIs.
var (
	Stream = API{Name: "stream", Dial: dialStream, DialAny: dialAnyStream, Batch: 1, Callers: 1024, MaxCallers: 16384}
	Unary  = API{Name: "unary", Dial: OverGRPC(unaryCaller), Batch: 1, Callers: 64, MaxCallers: 4096}
	Batch  = API{Name: "batch", Dial: OverGRPC(batchCaller), Batch: 100, MaxBatch: cluster.MaxBatch, Callers: 8, MaxCallers: 1024}
	RLS    = API{Name: "rls", Dial: OverGRPC(rlsCaller), Batch: 1, Callers: 64, MaxCallers: 4096}
	HTTP   = API{Name: "http", Dial: dialHTTP, HTTP: true, Batch: 1, Callers: 64, MaxCallers: 512}
)

// All lists the APIs, the default first.
var All = []API{Stream, Unary, Batch, RLS, HTTP}

// Probe makes a call that spends nothing, to connect and to see that the node answers.
func Probe(ctx context.Context, conn load.Conn) error {
	key := cluster.Key{ClientID: "loadtest-probe", Resource: "/", Dimension: "user", Cost: new(int64(0))}
	var outcomes [1]load.Outcome
	if err := conn.NewCaller()(ctx, []cluster.Check{{Keys: []cluster.Key{key}}}, outcomes[:]); err != nil {
		return err
	}
	return outcomes[0].Err
}

// fill overwrites request with check.
func fill(request *weirv1.CheckRequest, check *cluster.Check) {
	var single cluster.Key
	request.Keys, request.Mode, request.RequestId = nil, "", check.RequestID
	if check.Mode != algorithms.Charge {
		request.Mode = check.Mode.String()
	}
	if len(check.Keys) == 1 {
		single = check.Keys[0]
	} else {
		for _, k := range check.Keys {
			request.Keys = append(request.Keys, &weirv1.Key{
				ClientId: k.ClientID, Resource: k.Resource, ResourceIsPath: k.IsPath, Dimension: k.Dimension, Tier: k.Tier,
				Cost: k.Cost, Costs: k.Costs, Limits: convert.WireLimits(k.Limits),
			})
		}
	}
	request.ClientId, request.Resource, request.Dimension = single.ClientID, single.Resource, single.Dimension
	request.ResourceIsPath, request.Tier, request.Cost = single.IsPath, single.Tier, single.Cost
	request.Costs, request.TtlMs, request.Request = single.Costs, check.TTLMs, wireRequest(single.Request)
	request.Limits, request.ReserveAs = convert.WireLimits(single.Limits), check.ReserveAs
}

func wireRequest(r *cluster.Request) *weirv1.Request {
	if r == nil {
		return nil
	}
	sent := &weirv1.Request{Method: r.Method, Host: r.Host, Path: r.Path, Address: r.Address, Headers: map[string]string{}}
	for _, h := range r.Headers {
		if earlier, repeated := sent.Headers[h.Name]; repeated {
			h.Value = earlier + "\n" + h.Value
		}
		sent.Headers[h.Name] = h.Value
	}
	return sent
}

func outcomeOf(response *weirv1.CheckResponse) load.Outcome {
	if response.Error != nil {
		return load.Outcome{Err: errors.New(response.Error.Message)}
	}
	outcome := load.Outcome{Allowed: response.Allowed, Degraded: response.Degraded, Remaining: response.Remaining}
	switch cluster.Reason(response.Reason) {
	case cluster.ReasonUnavailable:
		outcome.Unavailable = true
	case cluster.ReasonExpired:
		outcome.Expired = true
	case cluster.ReasonOverLimit:
		outcome.WaitMs = max(0, response.RetryAfterMs)
	}
	return outcome
}

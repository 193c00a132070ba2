package loadtest

import (
	"errors"
	"sync/atomic"

	"github.com/weir-limiter/weir/loadtest/internal/driver"
	"github.com/weir-limiter/weir/loadtest/internal/fleet"
	"github.com/weir-limiter/weir/loadtest/internal/load"
)

// withBatches lends out a connection that takes batches. Its callers go to the
// nodes in turn, so that a loss which only some nodes or regions show is seen.
func (h *Harness) withBatches(nodes []*fleet.Node, use func(load.Conn) error) error {
	api := driver.Batch
	if h.Other != nil {
		api = h.Other.API
	}
	var all rotation
	for _, node := range nodes {
		conn, err := api.Dial(node.GRPC().String(), nil)
		if err != nil {
			return errors.Join(err, all.Close())
		}
		all.conns = append(all.conns, conn)
	}
	return errors.Join(use(&all), all.Close())
}

// rotation is several connections as one.
type rotation struct {
	conns []load.Conn
	turn  atomic.Int64
}

func (r *rotation) NewCaller() load.Caller {
	return r.conns[int(r.turn.Add(1))%len(r.conns)].NewCaller()
}

func (r *rotation) Close() error {
	var errs []error
	for _, conn := range r.conns {
		errs = append(errs, conn.Close())
	}
	return errors.Join(errs...)
}

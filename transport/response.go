// Package transport has one subfolder for each way into or out of a node.
package transport

import (
	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/internal/convert"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// Response returns an answer of the engine as the APIs give it.
func Response(answer *cluster.Answer) *weirv1.CheckResponse {
	response := new(weirv1.CheckResponse)
	convert.Answer(answer, response)
	return response
}

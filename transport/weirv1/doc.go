// Package weirv1 holds the messages and stubs of the gRPC service
// weir.v1.Limiter, generated from transport/proto. Most Go programs call it
// through package client.
package weirv1

//go:generate go tool -modfile=../proto/tools.mod buf lint ../proto
//go:generate go tool -modfile=../proto/tools.mod buf generate ../proto --template ../proto/buf.gen.yaml

// Limits on input.
const (
	// MaxChecks bounds the checks of a batch or a frame.
	MaxChecks = 1000
	// MaxRequestBytes bounds an encoded request or frame.
	MaxRequestBytes = 1 << 20
)

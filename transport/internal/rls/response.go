package rls

import (
	"encoding/binary"
	"math"
	"slices"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"

	"github.com/weir-limiter/weir/internal/wire"
)

// The tags of the fields that are written here.
const (
	tagOverallCode = 1<<3 | varint
	tagStatuses    = 2<<3 | delimited

	tagCode               = 1<<3 | varint
	tagCurrentLimit       = 2<<3 | delimited
	tagLimitRemaining     = 3<<3 | varint
	tagDurationUntilReset = 4<<3 | delimited

	tagName            = 3<<3 | delimited
	tagLimitMultiplier = 4<<3 | delimited
)

// respond encodes a RateLimitResponse. It writes the statuses by hand, since
// three generated messages for each cost as much as its decision.
func (c *call) respond(options *Options) (_ []byte, err error) {
	b := appendNumber(c.response[:0], tagOverallCode, code(c.denied && !options.Shadow))
	for i := range c.outcomes {
		b = c.outcomes[i].appendStatus(b, c.descriptors[i].override.hasMultiplier)
	}
	if c.refusal != "" || c.degraded != "" || options.Headers || options.RequestHeaders || options.UnitHeaders || options.DynamicMetadata {
		rest := &rlsv3.RateLimitResponse{RawBody: []byte(c.refusal), DynamicMetadata: c.metadata(options)}
		c.addHeaders(rest, options)
		b, err = proto.MarshalOptions{}.MarshalAppend(b, rest)
	}
	c.response = b
	return slices.Clone(b), err
}

func code(over bool) uint64 {
	if over {
		return uint64(rlsv3.RateLimitResponse_OVER_LIMIT)
	}
	return uint64(rlsv3.RateLimitResponse_OK)
}

func (o *outcome) appendStatus(b []byte, knowsMultiplier bool) []byte {
	b, status := beginMessage(b, tagStatuses)
	b = appendNumber(b, tagCode, code(o.over))
	if o.hasLimit {
		b = appendNumber(o.appendLimit(b, knowsMultiplier), tagLimitRemaining, saturate(o.remaining))
	} else if o.unlimited {
		b = appendNumber(b, tagLimitRemaining, math.MaxUint32)
	}
	if o.hasLimit || o.resetAfter > 0 {
		b = appendWrapped(b, tagDurationUntilReset, uint64(o.resetSeconds()))
	}
	return wire.SetLength(b, status)
}

func (o *outcome) appendLimit(b []byte, knowsMultiplier bool) []byte {
	b, limit := beginMessage(b, tagCurrentLimit)
	b = appendNumber(b, tagRequestsPerUnit, saturate(o.limit))
	// An Envoy that lacks unit_multiplier would read 2 in 90 seconds as 2 a
	// second. With no unit, it shows the limit and the reset, which are true.
	if o.period.Multiplier == 1 || knowsMultiplier {
		b = appendNumber(b, tagUnit, uint64(o.period.Unit))
	}
	if o.name != "" {
		b = wire.AppendBytes(append(b, byte(tagName)), o.name)
	}
	if o.period.Multiplier > 1 && knowsMultiplier {
		b = appendWrapped(b, tagLimitMultiplier, uint64(o.period.Multiplier))
	}
	return wire.SetLength(b, limit)
}

// beginMessage opens a field, which wire.SetLength closes.
func beginMessage(b []byte, tag uint64) (_ []byte, start int) {
	return append(b, byte(tag), 0), len(b) + 1
}

func appendNumber(b []byte, tag, number uint64) []byte {
	return binary.AppendUvarint(append(b, byte(tag)), number)
}

// appendWrapped writes a message whose first field is a number: a wrapper, or a Duration of whole seconds.
func appendWrapped(b []byte, tag, number uint64) []byte {
	b, start := beginMessage(b, tag)
	return wire.SetLength(appendNumber(b, tagWrapped, number), start)
}

func saturate(n int64) uint64 { return uint64(min(n, math.MaxUint32)) }

// maxDurationSeconds is the range of google.protobuf.Duration: 10,000 years.
const maxDurationSeconds = 315_576_000_000

// resetSeconds rounds up, since Envoy drops the fraction.
func (o *outcome) resetSeconds() int64 {
	return (min(o.resetAfter, maxDurationSeconds*1000) + 999) / 1000
}

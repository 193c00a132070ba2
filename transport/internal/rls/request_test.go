package rls

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/internal/envoyrules"
)

func encode(t testing.TB, message proto.Message) []byte {
	t.Helper()
	wire, err := proto.Marshal(message)
	require.NoError(t, err)
	return wire
}

// FuzzRequest holds the decoder against the generated one, which may refuse
// only invalid UTF-8 beyond it, and sees that every answer can be sent.
func FuzzRequest(f *testing.F) {
	full := requestOf("d", d("a=x", "b=").hits(0), d("a=y").refund(1<<40).limit(3, minute).times(7), d())
	full.HitsAddend = 300
	wire := encode(f, full)
	for end := range wire {
		f.Add(wire[:end+1])
	}
	f.Add(slices.Concat(wire, wire))
	f.Add(bytes.ReplaceAll(wire, []byte("x"), []byte{0xff}))
	f.Add(append([]byte{9<<3 | 3, 9<<3 | 4, 1<<3 | 5, 0, 0, 0, 0}, wire...)) // a group, and a field of the wrong type
	f.Add(encode(f, requestOf("weir", d("remote_address=::1", "path=/%6cogin"), d("client_id=a", "tier=free", "mode=record"))))
	service := newFixture(f, testRules, Options{Headers: true, DynamicMetadata: true})

	f.Fuzz(func(t *testing.T, wire []byte) {
		if encoded, err := service.answer(t.Context(), wire); err == nil {
			var response rlsv3.RateLimitResponse
			require.NoError(t, proto.Unmarshal(encoded, &response))
			require.NotNil(t, response.GetDynamicMetadata())
		}
		var got request
		var want rlsv3.RateLimitRequest
		err := got.decode(wire)
		if strict := proto.Unmarshal(wire, &want); strict != nil {
			if err == nil {
				require.ErrorContains(t, strict, "UTF-8")
			}
			return
		}
		if len(want.GetDescriptors()) > cluster.MaxBatch {
			require.ErrorIs(t, err, errTooManyDescriptors)
			return
		}
		require.NoError(t, err)
		require.Equal(t, want.GetDomain(), got.domain)
		require.Equal(t, want.GetHitsAddend(), got.hitsAddend)
		require.Len(t, got.descriptors, len(want.GetDescriptors()))
		for i, w := range want.GetDescriptors() {
			limit := w.GetLimit()
			expected := descriptor{
				hitsAddend: w.GetHitsAddend().GetValue(), hasAddend: w.GetHitsAddend() != nil, refund: w.GetIsNegativeHits(),
				override: override{
					present: limit != nil, requests: limit.GetRequestsPerUnit(), unit: envoyrules.Unit(limit.GetUnit()),
					multiplier: limit.GetUnitMultiplier().GetValue(), hasMultiplier: limit.GetUnitMultiplier() != nil,
				},
			}
			for _, entry := range w.GetEntries() {
				expected.entries = append(expected.entries, envoyrules.Entry{Key: entry.GetKey(), Value: entry.GetValue()})
			}
			got.descriptors[i].entries = append([]envoyrules.Entry(nil), got.descriptors[i].entries...)
			require.Equal(t, expected, got.descriptors[i])
		}
	})
}

func TestTheNumberOfDescriptorsIsBounded(t *testing.T) {
	for _, setting := range []string{"", "charge_denied: false"} {
		f := newFixture(t, testRules+setting, Options{})
		var descriptors []desc
		for i := range 1000 {
			descriptors = append(descriptors, d("b="+strconv.Itoa(i)).hits(uint64(i%5)))
		}
		response := f.call("d", append(descriptors, d("b=x"))...)
		assert.Equal(t, "OVER_LIMIT: ", summary(response))
		assert.Equal(t, "descriptors: must not be more than 1000", string(response.GetRawBody()))
		for i, s := range f.call("d", descriptors...).GetStatuses() {
			require.EqualValues(t, 5-i%5, s.GetLimitRemaining())
		}
	}
}

// BenchmarkAnswer measures all but the engine, beside the least that a server
// with the generated code does: decode the request and encode as many statuses.
func BenchmarkAnswer(b *testing.B) {
	for _, size := range []int{1, 100} {
		var descriptors []desc
		for i := range size {
			descriptors = append(descriptors, d("b=client-"+strconv.Itoa(i)))
		}
		wire := encode(b, requestOf("d", descriptors...))
		f := newFixture(b, testRules, Options{})
		f.limiter = limiterFunc(func(_ []cluster.Check, answers []cluster.Answer) error {
			for i := range answers {
				answers[i].Limits = append(answers[i].Limits[:0], cluster.LimitAnswer{Allowed: true, Remaining: 4, ResetAfterMs: 1500})
			}
			return nil
		})
		b.Run(fmt.Sprint("weir/", size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := f.answer(b.Context(), wire); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("floor/", size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				var request rlsv3.RateLimitRequest
				err := proto.Unmarshal(wire, &request)
				response := &rlsv3.RateLimitResponse{Statuses: make([]*rlsv3.RateLimitResponse_DescriptorStatus, size)}
				for i := range response.Statuses {
					response.Statuses[i] = &rlsv3.RateLimitResponse_DescriptorStatus{Code: rlsv3.RateLimitResponse_OK}
				}
				if _, encoding := proto.Marshal(response); err != nil || encoding != nil {
					b.Fatal(err, encoding)
				}
			}
		})
	}
}

package rls

import (
	"maps"
	"slices"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-limiter/weir/internal/convert"
)

// metadata returns the answer's dynamic metadata, or nil if it has none.
func (c *call) metadata(options *Options) *structpb.Struct {
	fields := map[string]any{}
	if options.DynamicMetadata {
		fields = c.describe()
	}
	if c.degraded != "" {
		fields[convert.DegradedKey] = c.degraded
	}
	if len(fields) == 0 {
		return nil
	}
	// This fails only for invalid UTF-8 and for types that JSON lacks. Rule
	// files hold neither, and the verdict matters more than the metadata.
	metadata, _ := structpb.NewStruct(fields)
	return metadata
}

// describe gives the request, and merges the metadata of the rules that passed.
func (c *call) describe() map[string]any {
	descriptors := make([]any, len(c.descriptors))
	var passed map[string]any
	for i := range c.descriptors {
		descriptors[i] = c.descriptors[i].metadata()
		if o := &c.outcomes[i]; o.rule != nil && !o.unlimited && !o.over {
			passed = merge(passed, o.rule.Metadata)
		}
	}
	fields := map[string]any{"domain": validText(c.domain), "descriptors": descriptors}
	if c.hitsAddend != 0 {
		fields["hitsAddend"] = c.hitsAddend
	}
	if len(passed) > 0 {
		fields["metadata"] = passed
	}
	return fields
}

func (d *descriptor) metadata() map[string]any {
	entries := make([]any, len(d.entries))
	holdsRequest := slices.ContainsFunc(d.entries, isRulesEntry)
	for i, entry := range d.entries {
		if holdsRequest && strings.HasPrefix(entry.Key, headerEntry) {
			entry.Value = "" // It may be a secret, and Envoy logs metadata.
		}
		entries[i] = validText(entry.Key + "=" + entry.Value)
	}
	fields := map[string]any{"entries": entries}
	if d.override.present {
		limit := &commonv3.RateLimitDescriptor_RateLimitOverride{
			RequestsPerUnit: d.override.requests,
			Unit:            typev3.RateLimitUnit(d.override.unit),
		}
		if d.override.hasMultiplier {
			limit.UnitMultiplier = wrapperspb.UInt32(d.override.multiplier)
		}
		fields["limit"] = limit.String()
	}
	if d.hasAddend {
		fields["hitsAddend"] = d.hitsAddend
	}
	return fields
}

// validText is needed because one invalid string would fail the whole response.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// merge joins two maps deeply, and changes neither. The first one's values win.
func merge(first, second map[string]any) map[string]any {
	if len(first) == 0 {
		return second
	}
	merged := maps.Clone(first)
	for key, value := range second {
		earlier, taken := first[key]
		earlierMap, earlierIsMap := earlier.(map[string]any)
		valueMap, valueIsMap := value.(map[string]any)
		switch {
		case !taken:
			merged[key] = value
		case earlierIsMap && valueIsMap:
			merged[key] = merge(earlierMap, valueMap)
		}
	}
	return merged
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

func scrape(t *testing.T, node *Node) string {
	t.Helper()
	response := Call(t, http.MethodGet, "http://"+node.HTTP+"/metrics", "")
	require.Equal(t, http.StatusOK, response.Status, response.Body)
	return response.Body
}

// sumOf adds up one series over nodes. A node that lacks it adds nothing.
func sumOf(t *testing.T, series string, nodes ...*Node) (sum int) {
	t.Helper()
	for _, node := range nodes {
		for line := range strings.Lines(scrape(t, node)) {
			if text, ok := strings.CutPrefix(line, series+" "); ok {
				value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
				require.NoError(t, err)
				sum += int(value)
			}
		}
	}
	return sum
}

func TestMetricsFollowACluster(t *testing.T) {
	t.Parallel()
	file := File(t, "policies.yaml", `
default: plain
policies:
  - name: plain
    limits:
      - {name: real, algorithm: sliding_log, max_requests: 2, window: 1h}
      - {name: trial, algorithm: sliding_log, max_requests: 1, window: 1h, shadow: true}`)
	nodes := Cluster(t, 2, "--policies", file)
	const clients = 30
	for i := range 3 * clients {
		nodes[i%2].Check(fmt.Sprint("secret-", i/3))
	}
	for series, want := range map[string]int{
		`weir_decisions_total{allowed="true",policy="plain",reason="ok"}`:          2 * clients,
		`weir_decisions_total{allowed="false",policy="plain",reason="over_limit"}`: clients,
		`weir_shadow_denials_total{policy="plain"}`:                                2 * clients,
		`weir_check_duration_seconds_count`:                                        3 * clients,
		`weir_members{state="alive"}`:                                              4,
		`weir_shards`:                                                              100_000,
		`weir_reload_ok{source="policies"}`:                                        2,
	} {
		assert.Equal(t, want, sumOf(t, series, nodes...), series)
	}
	assert.NotContains(t, scrape(t, nodes[0]), "secret-")

	nodes[1].Kill()
	for i := range clients {
		nodes[0].Check(fmt.Sprint("secret-", i))
	}
	assert.Positive(t, sumOf(t, `weir_shards_without_secondary`, nodes[0]))

	Replace(t, file, "policies: 7")
	nodes[0].WaitLog("policy file refused")
	assert.Contains(t, scrape(t, nodes[0]), `weir_reload_ok{source="policies"} 0`)
	assert.Equal(t, 1, sumOf(t, `weir_reloads_total{result="refused",source="policies"}`, nodes[0]))
}

func TestATraceFollowsAForwardedCheck(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var sent []byte
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.Equal(t, "/v1/traces", r.URL.Path)
		mu.Lock()
		defer mu.Unlock()
		sent = append(sent, body...) // Encoded messages merge when they are joined.
	}))
	defer collector.Close()
	nodes := Cluster(t, 2, "--trace-endpoint", collector.URL, "--trace-sample", "0")

	const clients, traceID = 40, "0af7651916cd43dd8448eb211c80319c"
	nodes[0].Check("not sampled")
	for i := range clients {
		Call(t, http.MethodPost, "http://"+nodes[0].HTTP+"/ratelimit/check",
			fmt.Sprintf(`{"client_id": "secret-%d", "resource": "/secret", "dimension": "user"}`, i),
			"Traceparent: 00-"+traceID+"-b7ad6b7169203331-01")
	}
	nodes[0].Stop()

	mu.Lock()
	defer mu.Unlock()
	assert.NotContains(t, string(sent), "secret")
	var export collectorv1.ExportTraceServiceRequest
	require.NoError(t, proto.Unmarshal(sent, &export))
	deciders := map[string]int{}
	for _, batch := range export.GetResourceSpans() {
		for _, span := range batch.GetScopeSpans()[0].GetSpans() {
			assert.Equal(t, traceID, fmt.Sprintf("%x", span.GetTraceId()))
			for _, attribute := range span.GetAttributes() {
				if attribute.GetKey() == "weir.decided_by" {
					deciders[attribute.GetValue().GetStringValue()]++
				}
			}
		}
	}
	assert.Len(t, deciders, 2)
	assert.Equal(t, clients, deciders[nodes[0].Name]+deciders[nodes[1].Name])
}

func TestBadTraceSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	assert.Contains(t, refusal(t, "--trace-endpoint", "collector"), "must be a URL")
	assert.Contains(t, refusal(t, "--trace-sample", "50"), "between 0 and 1")
}

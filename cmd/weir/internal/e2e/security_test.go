package e2e

import (
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var oldKey, newKey = strings.Repeat("old", 11) + "\n", strings.Repeat("new", 11) + "\n"

func TestAClusterKeyKeepsOthersOutAndRotatesWithoutLoss(t *testing.T) {
	t.Parallel()
	policies := quotaFile(t, 100)
	files := []string{File(t, "key", oldKey), File(t, "key", oldKey)}
	first := Serve(t, "--policies", policies, "--cluster-key-file", files[0])
	second := Serve(t, "--policies", policies, "--cluster-key-file", files[1], "--join", first.Gossip)
	nodes := []*Node{first, second}
	WaitSettled(t, nodes...)
	spent := 0
	spend := func() {
		t.Helper()
		for _, node := range nodes {
			spent++
			for client := range 10 {
				answer := node.Check(fmt.Sprint(client))
				require.Equal(t, fmt.Sprint(100-spent), answer.Header.Get("X-RateLimit-Remaining"), answer.Body)
			}
		}
	}

	Replace(t, files[0], newKey)
	assert.Contains(t, first.WaitLog("changed file refused"), "would cut this node off")
	for step, content := range []string{oldKey + newKey, newKey + oldKey, newKey} {
		for i, node := range nodes {
			Replace(t, files[i], content)
			node.WaitLogCount("cluster keys loaded", step+2)
			spend()
		}
	}

	for _, args := range [][]string{{"--cluster-key-file", File(t, "key", oldKey)}, nil} {
		outsider := NewNode(t, append(args, "--join", first.Gossip)...)
		outsider.Start()
		outsider.WaitLog("cannot join")
		assert.NotContains(t, first.CallAdmin(http.MethodGet, "/cluster", "").Body, outsider.Name)
		outsider.Kill()
	}
	nodes = append(nodes, Serve(t, "--policies", policies, "--cluster-key-file", File(t, "key", newKey), "--join", first.Gossip))
	WaitSettled(t, nodes...)
	spend()
	assert.NotRegexp(t, "oldold|newnew", first.Log())
}

func TestUnguardedPortsBeyondLoopbackAreRefused(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--bind", "0.0.0.0"}, {"--gossip", "0.0.0.0:0"}, {"--peer", "0.0.0.0:0"}} {
		assert.Regexp(t, "--cluster-key-file.*--insecure", refusal(t, args...))
	}
	assert.Contains(t, refusal(t, "--admin", "0.0.0.0:0", "--insecure"), "needs --admin-token-file or --oidc-issuer")
}

func TestAnOpenAdminListenerRefusesWebPages(t *testing.T) {
	t.Parallel()
	node := Serve(t)
	assert.Equal(t, http.StatusOK, node.CallAdmin(http.MethodGet, "/debug/pprof/heap", "").Status)
	assert.Equal(t, http.StatusForbidden, node.CallAdmin(http.MethodGet, "/cluster", "", "Origin: https://other.example").Status)
	assert.Equal(t, http.StatusForbidden, node.CallAdmin(http.MethodGet, "/cluster", "", "Host: rebound.example").Status)
	assert.Equal(t, http.StatusNotFound, Call(t, http.MethodGet, "http://"+node.HTTP+"/debug/pprof/heap", "").Status)
}

func TestAdminTokensGiveRolesAndCanBeRevoked(t *testing.T) {
	t.Parallel()
	file := File(t, "tokens", "\ufeffann admin hush-admin\r\nvic viewer hush-viewer\r\n")
	node := Serve(t, "--admin-token-file", file)
	status := func(path, token string) int {
		return node.CallAdmin(http.MethodGet, path, "", "Authorization: Bearer "+token).Status
	}
	assert.Equal(t, http.StatusUnauthorized, status("/cluster", ""))
	assert.Equal(t, http.StatusOK, status("/cluster", "hush-viewer"))
	assert.Equal(t, http.StatusForbidden, status("/debug/pprof/heap", "hush-viewer"))
	assert.Equal(t, http.StatusOK, status("/debug/pprof/heap", "hush-admin"))
	assert.Equal(t, http.StatusOK, node.Check("ann").Status, "gateways need no token")

	const exempt = `{"name": "exempt", "unlimited": true}`
	assert.Equal(t, http.StatusForbidden, node.CallAdmin(http.MethodPost, "/policies", exempt, "Authorization: Bearer hush-viewer").Status)
	assert.Equal(t, http.StatusCreated, node.CallAdmin(http.MethodPost, "/policies", exempt, "Authorization: Bearer hush-admin").Status)
	assert.Contains(t, node.CallAdmin(http.MethodGet, "/audit", "", "Authorization: Bearer hush-viewer").Body, `"ann"`)

	assert.Zero(t, Run(t, "WEIR_TOKEN=hush-viewer", "status", "--addr", node.Admin).Status)
	assert.Zero(t, Run(t, "status", "--addr", node.Admin, "--token-file", File(t, "token", "hush-admin\r\n")).Status)
	refused := Run(t, "status", "--addr", node.Admin, "--wait", "--timeout", "1h")
	assert.Equal(t, 2, refused.Status)
	assert.Contains(t, refused.Stderr, "--token-file")

	Replace(t, file, "ann hush-admin admin\n")
	node.WaitLog("changed file refused")
	assert.Equal(t, http.StatusOK, status("/cluster", "hush-viewer"))
	Replace(t, file, "ann admin hush-admin\n")
	node.WaitLogCount("admin tokens loaded", 2)
	assert.Equal(t, http.StatusUnauthorized, status("/cluster", "hush-viewer"))
	assert.NotContains(t, node.Log(), "hush")
}

func TestOIDCWithAMultiFactorClaim(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	provider := &oidctest.Server{Algorithms: []string{oidc.EdDSA}, PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "k", Algorithm: oidc.EdDSA}}}
	issuer := httptest.NewServer(provider)
	defer issuer.Close()
	provider.SetIssuer(issuer.URL)

	node := Serve(t, "--oidc-issuer", issuer.URL, "--oidc-audience", "weir", "--oidc-require-mfa", "--oidc-roles-claim", "groups", "--oidc-viewer-value", "dev")
	for claims, want := range map[string]int{
		`"aud": "weir", "groups": ["dev"], "amr": ["mfa"]`:   http.StatusOK,
		`"aud": "weir", "groups": ["dev"], "amr": ["pwd"]`:   http.StatusForbidden,
		`"aud": "weir", "groups": ["sales"], "amr": ["mfa"]`: http.StatusForbidden,
		`"aud": "mail", "groups": ["dev"], "amr": ["mfa"]`:   http.StatusUnauthorized,
	} {
		token := oidctest.SignIDToken(private, "k", oidc.EdDSA, fmt.Sprintf(`{"iss": %q, "sub": "u1", "exp": %d, %s}`, issuer.URL, time.Now().Add(time.Hour).Unix(), claims))
		assert.Equal(t, want, node.CallAdmin(http.MethodGet, "/cluster", "", "Authorization: Bearer "+token).Status, claims)
	}
	assert.Equal(t, http.StatusUnauthorized, node.CallAdmin(http.MethodGet, "/cluster", "").Status)
}

func TestADataKeyHidesTheDataAndAWrongOneHarmsNothing(t *testing.T) {
	t.Parallel()
	node := Serve(t, "--policies", quotaFile(t, 1), "--data-key-file", File(t, "key", oldKey))
	require.Equal(t, http.StatusOK, node.Check("ann@example.com").Status)
	node.Stop()
	saved := filesIn(t, node.DataDir)
	require.NotEmpty(t, saved)
	for name, content := range saved {
		assert.NotContains(t, content, "ann@example.com", name)
		assert.NotContains(t, content, node.Name, name)
	}

	assert.Contains(t, refusal(t, "--data-dir", node.DataDir, "--data-key-file", File(t, "key", newKey)), "another data key")
	assert.Contains(t, refusal(t, "--data-dir", node.DataDir), "no data key")
	assert.Equal(t, saved, filesIn(t, node.DataDir))

	node.Start()
	node.WaitLog("ready")
	assert.Equal(t, http.StatusTooManyRequests, node.Check("ann@example.com").Status)
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files[path] = string(content)
		return err
	}))
	return files
}

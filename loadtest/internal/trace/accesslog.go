package trace

import (
	"bytes"
	"errors"
	"net/netip"
	"time"

	"github.com/weir-limiter/weir/cluster"
)

// hit is a line of an access log.
type hit struct {
	atMs, line   int64
	client, path string
}

// size is about the memory that a hit holds.
func (h *hit) size() int { return 72 + len(h.client) + len(h.path) }

func (h *hit) entry() Entry {
	key := cluster.Key{ClientID: h.client, Resource: h.path, Dimension: "ip"}
	return Entry{Line: h.line, AtMs: h.atMs, Check: cluster.Check{Keys: []cluster.Key{key}}}
}

var (
	errNotALog     = errors.New(`not in common or combined log format: ADDRESS - USER [TIME] "REQUEST" STATUS SIZE`)
	errVirtualHost = errors.New("the address must be the first field, but is the second")
	errLogTime     = errors.New("the time must look like [17/May/2015:10:05:03 +0000], from 1970 on")
	errLogRequest  = errors.New(`the request must look like "GET /path HTTP/1.1"`)
)

// parseAccessLog reads the fields that common and combined format share, up to the request.
func parseAccessLog(text []byte) (*hit, error) {
	head, request, found := bytes.Cut(text, []byte(`] "`))
	stampAt := bytes.LastIndex(head, []byte(" ["))
	if !found || stampAt < 0 {
		return nil, errNotALog
	}
	client, rest, _ := bytes.Cut(head[:stampAt], []byte(" "))
	ident, _, found := bytes.Cut(rest, []byte(" "))
	if !found {
		return nil, errNotALog
	}
	if len(ident) > 1 {
		if _, err := netip.ParseAddr(string(ident)); err == nil {
			return nil, errVirtualHost
		}
	}
	at, err := time.Parse("02/Jan/2006:15:04:05 -0700", string(head[stampAt+len(" ["):]))
	if err != nil || at.UnixMilli() < 0 {
		return nil, errLogTime
	}
	path, ok := requestPath(request)
	if !ok {
		return nil, errLogRequest
	}
	return &hit{atMs: at.UnixMilli(), client: string(client), path: string(path)}, nil
}

// requestPath takes the path, as it was logged, from the text after a request's opening quote.
func requestPath(text []byte) ([]byte, bool) {
	end := 0
	for end < len(text) && text[end] != '"' {
		if text[end] == '\\' {
			end++
		}
		end++
	}
	if end >= len(text) {
		return nil, false
	}
	_, target, _ := bytes.Cut(text[:end], []byte(" "))
	if protocol := bytes.LastIndex(target, []byte(" HTTP/")); protocol >= 0 {
		target = target[:protocol]
	}
	target, _, _ = bytes.Cut(target, []byte("?"))
	if bytes.HasPrefix(target, []byte("/")) || string(target) == "*" {
		return target, true
	}
	// A request to a proxy names the scheme and the host too.
	_, hostAndPath, absolute := bytes.Cut(target, []byte("://"))
	if slash := bytes.IndexByte(hostAndPath, '/'); slash >= 0 {
		return hostAndPath[slash:], true
	}
	return []byte("/"), absolute
}

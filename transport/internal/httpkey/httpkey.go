// Package httpkey turns parts of an HTTP request into parts of a key, so that
// a client gains nothing by spelling them differently.
package httpkey

import (
	"encoding/hex"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// maxResourceBytes is the longest field that a check may have.
const maxResourceBytes = 4096

// Resource returns the one spelling of a request target's path: without host,
// query or fragment, percent-decoded once, and then cleaned by [CleanPath].
func Resource(target string) string {
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	if scheme, rest, absolute := strings.Cut(target, "://"); absolute && !strings.Contains(scheme, "/") {
		_, target, _ = strings.Cut(rest, "/")
	}
	return CleanPath(unescape(target))
}

// CleanPath resolves the dot segments and repeated slashes of a decoded path.
// It keeps a trailing slash. A path too long for a check is cut short, so that
// it still meets the rules for its prefixes.
func CleanPath(decoded string) string {
	if !strings.HasPrefix(decoded, "/") {
		decoded = "/" + decoded
	}
	clean := path.Clean(decoded)
	if last := decoded[strings.LastIndexByte(decoded, '/')+1:]; clean != "/" && (last == "" || last == "." || last == "..") {
		clean += "/"
	}
	return clean[:min(len(clean), maxResourceBytes)]
}

// unescape keeps a stray percent sign as it is. url.PathUnescape would refuse
// the whole path for it, and "/%6cogin/%/.." would go undecoded.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if decoded, err := hex.AppendDecode(out, []byte(text[i+1:i+3])); err == nil {
				out, i = decoded, i+2
				continue
			}
		}
		out = append(out, text[i])
	}
	return string(out)
}

// ParseAddr reads an IP address, and drops its port, brackets, zone and IPv4 mapping.
func ParseAddr(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, err = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone(""), err == nil
}

// ClientID names the holder of an address. One subscriber has a whole IPv6 /64,
// so that is named by its first address, which cidr assignments can still match.
func ClientID(addr netip.Addr) string {
	if addr.Is6() && !addr.IsLoopback() {
		addr = netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	return addr.String()
}

// Trusts reports whether one of the ranges holds addr.
func Trusts(proxies []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Caller follows the lines of X-Forwarded-For back from the connection's peer,
// for as long as the hop that wrote an entry is a trusted proxy. Whatever
// stands further left is the client's own claim.
func Caller(peer netip.Addr, forwardedFor []string, proxies []netip.Prefix) netip.Addr {
	caller := peer
	for _, line := range slices.Backward(forwardedFor) {
		for line != "" {
			if !Trusts(proxies, caller) {
				return caller
			}
			comma := strings.LastIndexByte(line, ',')
			addr, ok := ParseAddr(line[comma+1:])
			if !ok {
				return caller
			}
			caller, line = addr, line[:max(comma, 0)]
		}
	}
	return caller
}

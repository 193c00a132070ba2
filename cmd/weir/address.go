package main

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// The default ports that commands call.
const (
	grpcPort  = "8081"
	adminPort = "8082"
)

// completeAddr makes a host:port of an --addr, which may lack either part or be written as a URL.
func completeAddr(addr, defaultPort string) (string, error) {
	bare := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(addr), "http://"), "https://")
	bare = strings.TrimSuffix(bare, "/")
	host, port, err := net.SplitHostPort(bare)
	if err != nil {
		host = strings.Trim(bare, "[]")
	}
	if _, err := strconv.Atoi(bare); err == nil {
		host, port = "", bare
	}
	host, port = cmp.Or(host, "127.0.0.1"), cmp.Or(port, defaultPort)
	_, notIP := netip.ParseAddr(host)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || (notIP != nil && strings.ContainsAny(host, ":/?#@,% ")) {
		return "", fmt.Errorf("--addr: %q is neither HOST nor HOST:PORT", addr)
	}
	return net.JoinHostPort(host, port), nil
}

// notListening is the error for an --addr that gave no answer.
func notListening(err error, listener, defaultPort string) error {
	return unreachable(fmt.Errorf("%w\ncheck that weir serve is running, that --addr is its %s listener (port %s by default), and that the --tls flags match it", err, listener, defaultPort))
}

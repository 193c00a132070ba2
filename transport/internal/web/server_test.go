package web

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"
)

// serveInBubble serves on a virtual clock, and returns a way to connect.
func serveInBubble(t *testing.T, maxAge time.Duration, handler http.HandlerFunc) (*Server, func() net.Conn) {
	listener := bufconn.Listen(1 << 20)
	server := NewServer(handler, slog.New(slog.DiscardHandler), maxAge)
	go func() { assert.NoError(t, server.Serve(listener)) }()
	t.Cleanup(func() {
		assert.NoError(t, server.Shutdown(context.Background()))
		time.Sleep(time.Minute) // Lets closing connections linger to their end.
	})
	return server, func() net.Conn {
		conn, err := listener.Dial()
		require.NoError(t, err)
		return conn
	}
}

func readsBody(w http.ResponseWriter, r *http.Request) {
	if _, ok := ReadBody(w, r); ok {
		w.WriteHeader(http.StatusNoContent)
	}
}

func send(t *testing.T, conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
}

func rest(t *testing.T, conn net.Conn) string {
	text, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(text)
}

const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestStuckAndOversizedRequestsAreCutOff(t *testing.T) {
	for name, c := range map[string]struct {
		request, answer string
		within          time.Duration
	}{
		"silence":      {"", "", 6 * time.Second},
		"half a head":  {"GET / HTTP/1.1\r\n", "", 6 * time.Second},
		"half a body":  {"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{", "HTTP/1.1 408", 11 * time.Second},
		"a large head": {"GET / HTTP/1.1\r\nA: " + strings.Repeat("a", 80<<10), "HTTP/1.1 431", time.Second},
		"idle":         {get, "HTTP/1.1 204", 151 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, dial := serveInBubble(t, 0, readsBody)
				stuck, start := dial(), time.Now()
				send(t, stuck, c.request)

				other := dial()
				send(t, other, "GET / HTTP/1.0\r\n\r\n")
				assert.Contains(t, rest(t, other), "204")
				assert.Zero(t, time.Since(start), "another caller does not wait")

				assert.Contains(t, rest(t, stuck), c.answer)
				assert.Less(t, time.Since(start), c.within)
			})
		})
	}
}

func TestAnOldConnectionIsClosedAfterAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, dial := serveInBubble(t, time.Minute, readsBody)
		conn := dial()
		for range 2 {
			send(t, conn, get)
			time.Sleep(40 * time.Second)
		}
		send(t, conn, get)
		answers := strings.Split(rest(t, conn), "HTTP/1.1 204")[1:]
		require.Len(t, answers, 3)
		assert.NotContains(t, answers[1], "Connection: close")
		assert.Contains(t, answers[2], "Connection: close")
	})
}

func TestAnEndlessAnswerHearsOfTheShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, dial := serveInBubble(t, 0, func(_ http.ResponseWriter, r *http.Request) { <-Stopping(r) })
		send(t, dial(), get)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		assert.NoError(t, server.Shutdown(ctx))
	})
}

func TestAFloodOfBrokenConnectionsDoesNotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		server := NewServer(http.NotFoundHandler(), slog.New(slog.NewTextHandler(&log, nil)), 0)
		for range 1000 {
			server.http.ErrorLog.Print("TLS handshake error")
			time.Sleep(25 * time.Millisecond)
		}
		assert.Equal(t, 12, strings.Count(log.String(), "TLS handshake error"))
	})
}

package peer

import (
	"crypto/tls"
	"net"
	"sync"
)

// corkedWriter encrypts each Write with one system call, where crypto/tls would
// make one for every record of 16 KiB.
type corkedWriter struct {
	session *tls.Conn
	wire    *corkedConn
}

func (w *corkedWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		w.wire.cork()
		n, err := w.session.Write(p[written:min(written+gatherBytes, len(p))])
		if flushErr := w.wire.flush(); err == nil {
			err = flushErr
		}
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// corkedConn holds back what is written between cork and flush.
type corkedConn struct {
	net.Conn

	mu     sync.Mutex // TLS also writes while reading, to send an alert.
	corked bool
	held   []byte
}

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.corked {
		return c.Conn.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

func (c *corkedConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = true
}

func (c *corkedConn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(c.held)
	c.corked, c.held = false, c.held[:0]
	return err
}

// Package adminclient calls a node's admin API for the commands.
package adminclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	// answerTimeout is longer than a node takes to give up on a request itself.
	answerTimeout = 30 * time.Second
	maxErrorBytes = 1 << 20
)

// Config says how to reach a node.
type Config struct {
	// Addr is the host:port of the admin listener.
	Addr string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Token is sent as a bearer token, unless it is empty.
	Token string
	// Author is who a node without credentials names in its audit log.
	Author string
}

// Client calls one node. Its errors are an [*Error] if the node refused, else
// a [*NoAnswerError].
type Client struct {
	base   string
	token  string
	author string
	http   *http.Client
}

// Error is a refusal by the node.
type Error struct {
	// Status is the HTTP status.
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Field names the input at fault, if there is one.
	Field string `json:"field"`
}

func (e *Error) Error() string { return e.Message }

// NoAnswerError means that nothing answered as weir does.
type NoAnswerError struct{ Err error }

func (e *NoAnswerError) Error() string { return e.Err.Error() }

func (e *NoAnswerError) Unwrap() error { return e.Err }

// New returns a client, and makes no call.
func New(config Config) *Client {
	scheme := "http://"
	if config.TLS != nil {
		scheme = "https://"
	}
	return &Client{base: scheme + config.Addr, token: config.Token, author: config.Author, http: &http.Client{
		// A transport of its own, since the default one obeys proxy variables.
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:       config.TLS,
			TLSHandshakeTimeout:   connectTimeout,
			ResponseHeaderTimeout: answerTimeout,
		},
		// A redirect would aim a change at another object than the one named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Segment escapes users' text as one part of a path.
func Segment(text string) string {
	if text == "." || text == ".." {
		return strings.ReplaceAll(text, ".", "%2E")
	}
	return url.PathEscape(text)
}

// Do sends body, as JSON unless it is bytes, and decodes the answer into result. Either may be nil.
// The path may have a query, and users' text in it is escaped with [Segment].
func (c *Client) Do(ctx context.Context, method, path string, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := c.Open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close() //nolint:errcheck // It has only been read.
	if result == nil {
		return nil
	}
	if err := json.NewDecoder(answer).Decode(result); err != nil {
		return &NoAnswerError{fmt.Errorf("%s did not answer as weir does: %w", c.base, err)}
	}
	return nil
}

// Open is Do for an answer that is read bit by bit, until ctx ends. The caller closes it.
func (c *Client) Open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var content bytes.Buffer
	if text, isText := body.([]byte); isText {
		content.Write(text)
	} else if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, &content)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Weir-Author", url.QueryEscape(c.author))
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, &NoAnswerError{err}
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close() //nolint:errcheck // It has only been read.
	return nil, c.refusal(resp)
}

func (c *Client) refusal(resp *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // What arrived is all there is to show.
	refusal := &Error{Status: resp.StatusCode}
	if json.Unmarshal(text, refusal) == nil && refusal.Message != "" {
		return refusal
	}
	firstLine, _, _ := strings.Cut(string(text), "\n")
	return &NoAnswerError{fmt.Errorf("%s answered %d: %.100s", c.base, resp.StatusCode, cmp.Or(firstLine, http.StatusText(resp.StatusCode)))}
}

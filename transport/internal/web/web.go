// Package web holds what the HTTP and admin listeners share: limits, panic
// recovery, and the form of answers and errors.
package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/transport/weirv1"
)

// ReadBody reads a request's body, of up to 1 MiB. If it cannot, it answers the
// request and reports false.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, weirv1.MaxRequestBytes))
	if err == nil {
		return body, true
	}
	status, problem := http.StatusBadRequest, "ended early"
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status, problem = http.StatusRequestEntityTooLarge, "must not be larger than 1 MiB"
	} else if os.IsTimeout(err) {
		status, problem = http.StatusRequestTimeout, "did not arrive in time"
	}
	WriteJSON(w, status, errorBody{Error: "body: " + problem, Field: "body"})
	return nil, false
}

// WriteJSON answers with a status and a JSON body.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the caller has gone.
}

type errorBody struct {
	Error string `json:"error"`
	Field string `json:"field,omitempty"`
}

// WriteError answers with an error of the engine: 400 for bad input, else 503.
func WriteError(w http.ResponseWriter, err error) {
	if input, ok := errors.AsType[*cluster.InputError](err); ok {
		WriteJSON(w, http.StatusBadRequest, errorBody{Error: input.Error(), Field: input.Field})
		return
	}
	Refuse(w, http.StatusServiceUnavailable, err.Error())
}

// Refuse answers with a status and a message.
func Refuse(w http.ResponseWriter, status int, message string) {
	WriteJSON(w, status, errorBody{Error: message})
}

package web

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPanicIsLoggedAndFailsOnlyItsRequest(t *testing.T) {
	var log bytes.Buffer
	mux := http.NewServeMux()
	mux.HandleFunc("/clients/{id}", func(http.ResponseWriter, *http.Request) { panic("a broken invariant") })
	server := NewServer(mux, slog.New(slog.NewTextHandler(&log, nil)), 0)

	response := httptest.NewRecorder()
	server.http.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/clients/ann@example.com", nil))
	assert.Equal(t, http.StatusInternalServerError, response.Code)
	assert.EqualValues(t, 1, server.Panics())
	assert.NotContains(t, response.Body.String(), "invariant")
	assert.Contains(t, log.String(), "a broken invariant")
	assert.NotContains(t, log.String(), "ann@example.com")
}

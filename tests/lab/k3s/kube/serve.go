package kube

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"

	"k3slab/cli"
)

func Failure(code int, message string) *Status {
	return &Status{code, strings.ReplaceAll(http.StatusText(code), " ", ""), message}
}

// Handler answers with a value as JSON, with bytes as they are, or with an error as a Status.
type Handler func(*http.Request) (any, error)

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := h(r)
	if text, raw := value.([]byte); raw && err == nil {
		w.Header().Set("Content-Type", "text/plain")
		w.Write(text)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := Failure(http.StatusInternalServerError, err.Error())
		errors.As(err, &status)
		w.WriteHeader(status.Code)
		value = Object{
			"kind": "Status", "apiVersion": "v1", "metadata": Object{}, "status": "Failure",
			"message": status.Message, "reason": status.Reason, "code": status.Code,
		}
	}
	json.NewEncoder(w).Encode(value)
}

// WithBody is a Handler for requests that carry a T.
func WithBody[T any](handle func(T) (any, error)) Handler {
	return func(r *http.Request) (any, error) {
		var body T
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			return nil, Failure(http.StatusBadRequest, err.Error())
		}
		return handle(body)
	}
}

// Serve listens at once and answers in the background.
func Serve(address string, config *tls.Config, handler http.Handler) {
	listener := cli.Must(net.Listen("tcp", address))
	server := &http.Server{Handler: handler, TLSConfig: config, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { cli.Check(server.ServeTLS(listener, "", "")) }()
}

// Package console is the web console: its pages, which are plain ES modules
// under web/, and the read-only routes that they draw from. It reaches the log
// only as a Kafka client, and leaves it to its caller to say who may ask. It may
// import connect, internal and plugins/sdk, and never broker.
package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
)

// Config says what the console shows.
type Config struct {
	// Client stays the caller's to close.
	Client *logclient.Client
	// Pipelines returns those that run now. It is nil in a process with none.
	Pipelines func() []*spec.Pipeline
	// Flags take another command to the same log, as --data-dir does. They are
	// shown in commands to copy, and so hold no secret.
	Flags []string
}

// Routes answers the console's questions about the log and the tables. It takes
// whole paths, under /api/v1/, and changes nothing.
func Routes(cfg Config) http.Handler {
	// A table's whole ledger may be read, from a store that may hang. With lanes
	// of their own, those questions cannot keep the log's waiting.
	log := lane{name: "the log", patience: 8 * time.Second, slots: make(chan struct{}, 8)}
	store := lane{name: "the table's store", patience: 30 * time.Second, slots: make(chan struct{}, 3)}

	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/cluster", log.serve(cfg.cluster))
	mux.Handle("GET /api/v1/topics", log.serve(cfg.topics))
	mux.Handle("GET /api/v1/topics/{topic}", log.serve(cfg.topic))
	mux.Handle("GET /api/v1/topics/{topic}/records", log.serve(cfg.records))
	mux.Handle("GET /api/v1/topics/{topic}/records/{partition}/{offset}", log.serve(cfg.record))
	mux.Handle("GET /api/v1/groups", log.serve(cfg.groups))
	mux.Handle("GET /api/v1/groups/{group...}", log.serve(cfg.group))
	const connector = "GET /api/v1/pipelines/{pipeline}/connectors/{connector}"
	mux.Handle(connector+"/table", store.serve(cfg.table))
	mux.Handle(connector+"/commits", store.serve(cfg.commits))
	mux.Handle(connector+"/dead", store.serve(cfg.deadLetters))
	mux.Handle(connector+"/replay-plan", store.serve(cfg.replayPlan))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, http.StatusNotFound, fmt.Errorf("there is no route %s %s", r.Method, r.URL.Path))
	})
	return mux
}

// lane bounds how many questions of one kind are open, and for how long.
type lane struct {
	name     string
	patience time.Duration
	slots    chan struct{}
}

func (l lane) serve(answer func(context.Context, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), l.patience)
		defer cancel()
		select {
		case l.slots <- struct{}{}:
			defer func() { <-l.slots }()
		case <-ctx.Done():
			writeError(w, http.StatusServiceUnavailable, fmt.Errorf("earlier questions are still waiting for %s; try again", l.name))
			return
		}
		switch body, err := answer(ctx, r); {
		case err == nil:
			writeJSON(w, http.StatusOK, body)
		case ctx.Err() != nil:
			writeError(w, http.StatusGatewayTimeout, fmt.Errorf("%s did not answer within %s: %w", l.name, l.patience, err))
		default:
			writeError(w, statusOf(err), err)
		}
	}
}

// refusal is an error that lies with the question.
type refusal struct {
	error
	status int
}

func badRequest(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusBadRequest}
}

func notFound(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusNotFound}
}

func statusOf(err error) int {
	switch refused, ok := errors.AsType[refusal](err); {
	case ok:
		return refused.status
	case errors.Is(err, logclient.ErrNoTopic):
		return http.StatusNotFound
	case errors.Is(err, connect.ErrConfig):
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

func writeError(w http.ResponseWriter, status int, err error) {
	writeJSON(w, status, map[string]string{"error": err.Error()})
}

package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
)

type deadReport struct {
	connect.DeadList
	// Letters hides the list's own, to carry contents as the record browser does.
	Letters []letter `json:"letters"`
	// Command retries them.
	Command string `json:"command"`
}

type letter struct {
	State  string    `json:"state"`
	Origin string    `json:"origin"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	Key    *payload  `json:"key"`
	Value  *payload  `json:"value"`
}

// deadLetters answers with `limit` of the outstanding letters, after the oldest `skip`.
func (c Config) deadLetters(ctx context.Context, r *http.Request) (any, error) {
	pipeline, err := c.findPipeline(r)
	if err != nil {
		return nil, err
	}
	name := r.PathValue("connector")
	if !slices.ContainsFunc(pipeline.Sources, func(s spec.Source) bool { return s.Name == name }) &&
		!slices.ContainsFunc(pipeline.Sinks, func(s spec.Sink) bool { return s.Name == name }) {
		return nil, notFound("pipeline %s has no source or sink %q", pipeline.Name, name)
	}
	cfg := connect.DeadConfig{
		Pipeline: pipeline, Connector: name,
		Brokers: c.Client.Brokers(), Access: c.Client.Access(), ValueBytes: inList().value,
	}
	if cfg.Limit, err = pageSize(r); err != nil {
		return nil, err
	}
	if cfg.Skip, err = strconv.Atoi(cmp.Or(r.FormValue("skip"), "0")); err != nil || cfg.Skip < 0 {
		return nil, badRequest("skip is %q; write a number from 0 up", r.FormValue("skip"))
	}
	list, err := connect.ListDead(ctx, cfg)
	if err != nil {
		return nil, err
	}
	report := deadReport{list, []letter{}, c.command([]string{"dead", "retry"}, pipeline, []string{"--connector", cfg.Connector})}
	for _, dead := range list.Letters {
		shown := letter{
			State: dead.State, Origin: dead.Origin, Reason: dead.Reason, Time: dead.Time,
			Value: newPayload(exactly(dead.Value, dead.ValueBytes), cfg.ValueBytes),
		}
		shown.Value.Size = dead.Size
		if dead.Key != "" {
			shown.Key = newPayload(exactly(dead.Key, dead.KeyBytes), inList().key)
		}
		report.Letters = append(report.Letters, shown)
	}
	return report, nil
}

// exactly picks from the two forms that a letter's key and value come in. It is never nil.
func exactly(text string, ifNotText []byte) []byte {
	if ifNotText != nil {
		return ifNotText
	}
	return []byte(text)
}

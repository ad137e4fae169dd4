package console

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

type planReport struct {
	connect.ReplayPlan
	// These hide the plan's own, to bound them and keep their offsets exact.
	Asked  []span `json:"asked"`
	Ranges []span `json:"ranges"`
	// Command carries the plan out.
	Command string `json:"command"`
}

// span is the offsets [From, To) of a partition.
type span struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	From      sdk.Offset `json:"from,string"`
	To        sdk.Offset `json:"to,string"`
}

func spans(ranges []connect.Range) []span {
	list := []span{}
	for _, r := range listed(ranges) {
		list = append(list, span(r))
	}
	return list
}

// replayPlan is a dry run. It is only for a sink that keeps a table: to plan for
// any other is to open its writer, which may write.
func (c Config) replayPlan(ctx context.Context, r *http.Request) (any, error) {
	pipeline, _, err := c.findTable(r)
	if err != nil {
		return nil, err
	}
	cfg := connect.ReplayConfig{
		Pipeline: pipeline, Sink: r.PathValue("connector"), Brokers: c.Client.Brokers(), Access: c.Client.Access(),
		Confirm: func(connect.ReplayPlan) (bool, error) { return false, nil },
	}
	var from, to string
	if cfg.From, from, err = pinPoint(r.FormValue("from")); err != nil {
		return nil, badRequest("from: %w", err)
	}
	flags := []string{"--sink", cfg.Sink, "--from", from}
	if r.FormValue("to") != "" {
		cfg.To = new(connect.Point)
		if *cfg.To, to, err = pinPoint(r.FormValue("to")); err != nil {
			return nil, badRequest("to: %w", err)
		}
		flags = append(flags, "--to", to)
	}
	if cfg.AllowFewer = r.FormValue("allow-fewer") == "true"; cfg.AllowFewer {
		flags = append(flags, "--allow-fewer")
	}
	if cfg.Restore = r.FormValue("restore") == "true"; cfg.Restore {
		flags = append(flags, "--restore")
	}

	result, err := connect.Replay(ctx, cfg)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound("sink %s has no table yet, so there is nothing to replay", cfg.Sink)
	} else if err != nil {
		return nil, err
	}
	plan := result.Plan
	plan.Missing = listed(plan.Missing)
	return planReport{plan, spans(plan.Asked), spans(plan.Ranges), c.command([]string{"replay"}, pipeline, flags)}, nil
}

// pinPoint reads a point, and writes it so that it means the same later: a
// duration becomes a time.
func pinPoint(text string) (connect.Point, string, error) {
	point, err := logclient.ParsePoint(text, time.Now().Truncate(time.Second))
	if !point.Time.IsZero() {
		text = point.Time.UTC().Format(time.RFC3339Nano)
	}
	return connect.Point(point), text, err
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// command writes a command about a pipeline, for a shell in any folder.
func (c Config) command(verbs []string, pipeline *spec.Pipeline, flags []string) string {
	file, err := filepath.Abs(pipeline.File)
	if err != nil {
		file = pipeline.File
	}
	words := slices.Concat([]string{"logchute"}, verbs, []string{file}, flags, c.Flags)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

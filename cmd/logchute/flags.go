package main

import (
	"strings"
	"time"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/internal/units"
)

// defaultDataDir is beside the first pipeline file, or else in the working folder.
const defaultDataDir = ".logchute"

type sizeFlag int64

func (f *sizeFlag) Type() string   { return "size" }
func (f *sizeFlag) String() string { return units.FormatSize(int64(*f)) }

func (f *sizeFlag) Set(text string) error {
	size, err := units.ParseSize(text)
	*f = sizeFlag(size)
	return err
}

type pointFlag struct {
	logclient.Point
	text string
}

const pointHelp = "earliest, latest, an RFC 3339 time, a duration ago (2h), or offsets (0:1200,1:950)"

func (f *pointFlag) Type() string   { return "point" }
func (f *pointFlag) String() string { return f.text }

func (f *pointFlag) Set(text string) (err error) {
	f.text = text
	f.Point, err = logclient.ParsePoint(text, time.Now())
	return err
}

// parseSettings reads the values of a repeated --config K=V.
func parseSettings(pairs []string) (map[string]string, error) {
	settings := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, usagef("--config is %q; write NAME=VALUE", pair)
		}
		settings[key] = strings.TrimSpace(value)
	}
	return settings, nil
}

// findSink returns the sink that --sink names, or with no name the only one.
func findSink(p *spec.Pipeline, name string) (spec.Sink, error) {
	var names []string
	for _, sink := range p.Sinks {
		if sink.Name == name || name == "" && len(p.Sinks) == 1 {
			return sink, nil
		}
		names = append(names, sink.Name)
	}
	switch nearest, near := suggest.Nearest(name, names); {
	case len(names) == 0:
		return spec.Sink{}, usagef("pipeline %s has no sinks", p.Name)
	case name == "":
		return spec.Sink{}, usagef("pipeline %s has %s; give --sink one of: %s", p.Name, count(len(names), "sink"), strings.Join(names, ", "))
	case near:
		return spec.Sink{}, usagef("pipeline %s has no sink %q; did you mean %s?", p.Name, name, nearest)
	}
	return spec.Sink{}, usagef("pipeline %s has no sink %q; it has %s", p.Name, name, strings.Join(names, ", "))
}

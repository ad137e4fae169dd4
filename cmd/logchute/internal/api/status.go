package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/suggest"
)

// Status is how a process is doing.
type Status struct {
	Version string `json:"version"`
	// Time is by the clock that the other times are by.
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	DataDir string    `json:"data_dir"`
	// Ready is what /readyz says, and Unready its reason.
	Ready     bool       `json:"ready"`
	Unready   string     `json:"unready,omitempty"`
	Broker    *Broker    `json:"broker,omitempty"`
	Reload    *Reload    `json:"reload,omitempty"`
	Pipelines []Pipeline `json:"pipelines"`
}

// Broker sums up the broker in the process, in the terms of its Stats.
type Broker struct {
	NodeID            int32  `json:"node_id"`
	Address           string `json:"address"`
	Controller        bool   `json:"controller"`
	Brokers           int    `json:"brokers"`
	Connections       int    `json:"connections"`
	UnderReplicated   int    `json:"under_replicated"`
	OfflinePartitions int    `json:"offline_partitions"`
}

// Reload is the last try to read the pipeline files again.
type Reload struct {
	Time time.Time `json:"time"`
	// Error is why the old pipelines still run.
	Error string `json:"error,omitempty"`
}

// Pipeline has none of its file's options, and so none of its secrets.
type Pipeline struct {
	Name       string                    `json:"name"`
	File       string                    `json:"file"`
	Connectors []connect.ConnectorStatus `json:"connectors"`
}

// Status answers from memory, and only after [Server.Open].
func (s *Server) Status() Status { return s.status(s.process.Load(), false) }

func (s *Server) status(p *Process, history bool) Status {
	status := Status{
		Version: s.cfg.Version, Started: s.started, DataDir: p.DataDir,
		Ready: true, Reload: s.reload.Load(), Pipelines: p.pipelines(history),
	}
	if err := s.unready(); err != nil {
		status.Ready, status.Unready = false, err.Error()
	}
	if p.Broker != nil {
		stats := p.Broker.Stats()
		status.Broker = &Broker{
			NodeID: stats.NodeID, Address: p.Broker.Addr(), Controller: stats.Controller, Brokers: stats.Brokers,
			Connections: stats.Connections, UnderReplicated: stats.UnderReplicated, OfflinePartitions: stats.OfflinePartitions,
		}
	}
	status.Time = time.Now()
	return status
}

func (p *Process) pipelines(history bool) []Pipeline {
	pipelines := []Pipeline{}
	if p.Runtime == nil {
		return pipelines
	}
	connectors := p.Runtime.Connectors()
	for _, running := range p.Runtime.Pipelines() {
		pipeline := Pipeline{Name: running.Name, File: running.File, Connectors: []connect.ConnectorStatus{}}
		for _, c := range connectors {
			if !history {
				c.History = nil
			}
			if c.Group == running.Name+"."+c.Name {
				pipeline.Connectors = append(pipeline.Connectors, c)
			}
		}
		pipelines = append(pipelines, pipeline)
	}
	return pipelines
}

func wantsHistory(r *http.Request) bool { return r.URL.Query().Get("history") == "true" }

func (s *Server) getStatus(r *http.Request, p *Process) (int, any) {
	return http.StatusOK, s.status(p, wantsHistory(r))
}

func getPipelines(r *http.Request, p *Process) (int, any) {
	return http.StatusOK, map[string]any{"pipelines": p.pipelines(wantsHistory(r))}
}

func getPipeline(r *http.Request, p *Process) (int, any) {
	pipeline, err := p.findPipeline(r)
	if err != nil {
		return http.StatusNotFound, err
	}
	return http.StatusOK, pipeline
}

func getConnector(r *http.Request, p *Process) (int, any) {
	connector, err := p.findConnector(r)
	if err != nil {
		return http.StatusNotFound, err
	}
	return http.StatusOK, connector
}

// controlPatience is how long a request waits for a connector's last commit.
const controlPatience = 10 * time.Second

func control(act func(*connect.Runtime, context.Context, string) error) answer {
	return func(r *http.Request, p *Process) (int, any) {
		connector, err := p.findConnector(r)
		if err != nil {
			return http.StatusNotFound, err
		}
		ctx, cancel := context.WithTimeout(r.Context(), controlPatience)
		defer cancel()
		err = act(p.Runtime, ctx, connector.Group)
		switch code, body := getConnector(r, p); {
		case err == nil, code != http.StatusOK:
			return code, body
		case errors.Is(err, ctx.Err()):
			return http.StatusAccepted, body
		}
		return http.StatusConflict, err
	}
}

func (p *Process) findPipeline(r *http.Request) (Pipeline, error) {
	return find("this process", "pipeline", r.PathValue("pipeline"), p.pipelines(wantsHistory(r)), func(p Pipeline) string { return p.Name })
}

func (p *Process) findConnector(r *http.Request) (connect.ConnectorStatus, error) {
	pipeline, err := p.findPipeline(r)
	if err != nil {
		return connect.ConnectorStatus{}, err
	}
	return find("pipeline "+pipeline.Name, "connector", r.PathValue("connector"), pipeline.Connectors,
		func(c connect.ConnectorStatus) string { return c.Name })
}

func find[T any](owner, kind, name string, all []T, nameOf func(T) string) (none T, _ error) {
	var names []string
	for _, each := range all {
		if nameOf(each) == name {
			return each, nil
		}
		names = append(names, nameOf(each))
	}
	if nearest, ok := suggest.Nearest(name, names); ok {
		return none, fmt.Errorf("%s has no %s %q; did you mean %s?", owner, kind, name, nearest)
	} else if names == nil {
		return none, fmt.Errorf("%s has no %ss; `logchute run` runs them", owner, kind)
	}
	return none, fmt.Errorf("%s has no %s %q; it has %s", owner, kind, name, strings.Join(names, ", "))
}

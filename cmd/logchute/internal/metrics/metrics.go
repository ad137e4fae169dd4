// Package metrics shows a process to Prometheus. It counts nothing itself: each
// scrape reads what the broker and the runtime already know. It may import api,
// broker and connect.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/cmd/logchute/internal/api"
)

// Handler serves a process's metrics. b is nil if it has no broker.
func Handler(status func() api.Status, b *broker.Broker) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collector(func(s scrape) {
			status := status()
			s.process(status)
			s.connectors(status)
			if b != nil {
				s.broker(b.Stats())
			}
		}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

type collector func(scrape)

// Describe promises nothing, since series come and go with topics and reloads.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c(scrape{out: out, families: map[string]*prometheus.Desc{}})
}

// scrape sends samples that share some labels.
type scrape struct {
	out           chan<- prometheus.Metric
	families      map[string]*prometheus.Desc
	names, values []string
}

// with returns a scrape with one more label.
func (s scrape) with(name, value string) scrape {
	n := len(s.names)
	s.names, s.values = append(s.names[:n:n], name), append(s.values[:n:n], value)
	return s
}

func (s scrape) gauge(name string, value float64, help string) {
	s.send(name, prometheus.GaugeValue, value, help)
}

func (s scrape) flag(name string, set bool, help string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(name, value, help)
}

func (s scrape) counter(name string, value int64, help string) {
	s.send(name, prometheus.CounterValue, float64(value), help)
}

func (s scrape) send(name string, kind prometheus.ValueType, value float64, help string) {
	family := s.families[name]
	if family == nil {
		family = prometheus.NewDesc("logchute_"+name, help, s.names, nil)
		s.families[name] = family
	}
	metric, err := prometheus.NewConstMetric(family, kind, value, s.values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(family, err)
	}
	s.out <- metric
}

func (s scrape) process(status api.Status) {
	s.with("version", status.Version).gauge("build_info", 1, "Always 1, with the release as a label.")
	s.flag("ready", status.Ready, "Whether /readyz answers ok.")
	s.flag("reload_failed", status.Reload != nil && status.Reload.Error != "", "Whether the last reload was refused, so that older pipelines run.")
}

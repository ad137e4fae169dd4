package metrics

import (
	"cmp"

	"github.com/logchute/logchute/cmd/logchute/internal/api"
	"github.com/logchute/logchute/connect"
)

// states each have a series at all times, so that an alert on one has no gaps.
var states = []connect.State{
	connect.Starting, connect.Running, connect.Retrying, connect.Degraded,
	connect.Pausing, connect.Paused, connect.Failed, connect.Finished, connect.Stopped,
}

func (s scrape) connectors(status api.Status) {
	for _, pipeline := range status.Pipelines {
		for _, c := range pipeline.Connectors {
			s := s.with("pipeline", pipeline.Name).with("connector", c.Name).with("kind", c.Kind)
			for _, state := range states {
				s.with("state", string(state)).flag("connector_state", c.State == state, "1 for the state that the connector is in, and 0 for the others.")
			}
			s.gauge("connector_commit_age_seconds", status.Time.Sub(cmp.Or(c.LastCommit, status.Started)).Seconds(),
				"Time since the last commit, or with none since the process started.")
			if c.Lag != nil {
				s.gauge("connector_lag_records", float64(c.Lag.Records), "Records in the sink's topics that have not landed.")
				s.gauge("connector_lag_seconds", c.Lag.Seconds, "Age of the oldest record that has not landed.")
			}
			s.counters(c)
		}
	}
}

func (s scrape) counters(c connect.ConnectorStatus) {
	n := c.Counters
	s.counter("connector_read_records_total", n.Read, "Records read. After a failure a sink reads some again.")
	s.counter("connector_landed_records_total", n.Landed, "Records committed: by a source to its topic, by a sink to its destination.")
	s.counter("connector_filtered_records_total", n.Filtered, "Records that a transform left out.")
	s.counter("connector_dead_records_total", n.Dead, "Records sent to the dead-letter topic.")
	s.counter("connector_errors_total", n.Errors, "Tries that failed.")
	if c.Kind == "sink" {
		s.counter("connector_rescued_records_total", n.Rescued, "Rows landed with something in _rescued.")
		s.counter("connector_late_records_total", n.Late, "Rows landed in a period that was already complete.")
		s.counter("connector_tombstones_total", n.Tombstones, "Records with no value, which make no row.")
		s.counter("connector_files_total", n.Files, "Files committed.")
	}
}

package connect

import "github.com/logchute/logchute/connect/internal/dead"

// Status says what the connectors have done since [Start].
type Status struct {
	Sources []SourceStatus `json:"sources"`
	Sinks   []SinkStatus   `json:"sinks"`
}

// SourceStatus is one source's part of a [Status].
type SourceStatus struct {
	// Name is <pipeline>.<connector>, which also names its consumer group.
	Name      string `json:"name"`
	Topic     string `json:"topic"`
	DeadTopic string `json:"dead_topic"`
	// Read counts the records that the source is done with. They are durable in
	// the topic, but for those that transforms Filtered out and the Dead letters.
	Read     int64 `json:"read"`
	Filtered int64 `json:"filtered"`
	Dead     int64 `json:"dead"`
	// Progress is how much of Size has been read, in the source's own unit.
	// Both are zero when the source does not know its size.
	Progress int64 `json:"progress"`
	Size     int64 `json:"size"`
	// Error is why the source stopped, if it has failed.
	Error string `json:"error,omitempty"`
}

// SinkStatus is one sink's part of a [Status].
type SinkStatus struct {
	// Name is <pipeline>.<connector>, which also names its consumer group.
	Name string `json:"name"`
	// Location is where the sink writes, if it can say.
	Location  string `json:"location,omitempty"`
	DeadTopic string `json:"dead_topic"`
	// Read counts the records that the sink has taken, committed or not, and Lag
	// the offsets that were ahead of it when it last fetched.
	Read int64 `json:"read"`
	Lag  int64 `json:"lag"`
	// The rest count what is committed. Landed includes Rescued.
	Landed     int64 `json:"landed"`
	Rescued    int64 `json:"rescued"`
	Filtered   int64 `json:"filtered"`
	Dead       int64 `json:"dead"`
	Tombstones int64 `json:"tombstones"`
	// Late counts the landed records whose period already had its _SUCCESS.
	Late  int64 `json:"late"`
	Files int64 `json:"files"`
	// Error is why the sink stopped, if it has failed.
	Error string `json:"error,omitempty"`
}

// Status may be called at any time, also after Close.
func (r *Runtime) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := Status{Sources: []SourceStatus{}, Sinks: []SinkStatus{}}
	for _, j := range r.plan.jobs {
		c, failure := j.of, ""
		if err := c.failure(); err != nil {
			failure = err.Error()
		}
		name, n := c.group.Name, c.earlier.plus(j.counters(), 1)
		if j.source != nil {
			stats := j.source.Stats()
			status.Sources = append(status.Sources, SourceStatus{
				Name: name, Topic: j.sourceSpec.Topic, DeadTopic: dead.Topic(name), Error: failure,
				Read: n.Read, Filtered: n.Filtered, Dead: n.Dead, Progress: stats.Progress, Size: stats.Size,
			})
			continue
		}
		stats := j.sink.Stats()
		status.Sinks = append(status.Sinks, SinkStatus{
			Name: name, Location: j.location(), DeadTopic: dead.Topic(name), Error: failure,
			Read: c.earlier.Read - c.reread + stats.Read, Lag: stats.Lag, Landed: n.Landed, Rescued: n.Rescued,
			Filtered: n.Filtered, Dead: n.Dead, Tombstones: n.Tombstones, Late: n.Late, Files: n.Files,
		})
	}
	return status
}

package connect

import (
	"time"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/health"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// State is what a connector is doing. Later releases may add more.
type State string

const (
	// Starting is for one that is joining its group and opening its store or splits.
	Starting State = "starting"
	// Running is for one that moves records, or would if there were any.
	Running State = "running"
	// Retrying is for one that fails, in whole or part, and will try again by itself.
	Retrying State = "retrying"
	// Degraded is for a source that has given up on some splits, and reads the rest.
	Degraded State = "degraded"
	// Pausing is for one that is making its last commit before a pause.
	Pausing State = "pausing"
	// Paused is for one that waits for [Runtime.Resume].
	Paused State = "paused"
	// Failed is for one that has given up, and waits for [Runtime.Restart].
	Failed State = "failed"
	// Finished is for one that has done its work under Once.
	Finished State = "finished"
	// Stopped is for one whose runtime has ended.
	Stopped State = "stopped"
)

// ConnectorStatus is how a source or a sink is doing in this process.
type ConnectorStatus struct {
	// Group is <pipeline>.<Name>.
	Name  string `json:"name"`
	Group string `json:"group"`
	// Kind is source or sink.
	Kind   string   `json:"kind"`
	Type   string   `json:"type"`
	Topics []string `json:"topics"`
	// Location is where a sink writes, if it can say, and Table whether that is a table.
	Location  string `json:"location,omitempty"`
	Table     bool   `json:"table,omitempty"`
	DeadTopic string `json:"dead_topic"`

	State State     `json:"state"`
	Since time.Time `json:"since"`
	// Rate is the records read a second, over the last ten seconds.
	Rate float64 `json:"rate"`
	// Lag is nil for a source, and while it cannot be measured.
	Lag *Lag `json:"lag,omitempty"`
	// Progress is nil but for a source that knows its size.
	Progress   *Progress `json:"progress,omitempty"`
	LastCommit time.Time `json:"last_commit,omitzero"`
	LastError  *Fault    `json:"last_error,omitempty"`
	Counters   Counters  `json:"counters"`
	// History covers the last few minutes, oldest first.
	History []Sample `json:"history,omitempty"`
}

// Lag is what a sink's topics hold that has not landed, whichever worker is to land it.
type Lag struct {
	// Records includes those that wait in a writer for their commit. In a backlog
	// too large to read through, it counts offsets.
	Records int64 `json:"records"`
	// Seconds is the age of the oldest, by its timestamp.
	Seconds float64 `json:"seconds"`
}

// Progress is how much of its Size a source has read, in a unit of its own.
type Progress struct {
	Done int64 `json:"done"`
	Size int64 `json:"size"`
}

// Fault is a spell of failing.
type Fault struct {
	Message string `json:"message"`
	// Since is its first failure, and Time its latest.
	Since time.Time `json:"since"`
	Time  time.Time `json:"time"`
	// Active is set unless it is over.
	Active bool `json:"active"`
}

// Counters only rise. They count from [Start], through restarts and reloads.
type Counters struct {
	// Read counts the records that a source has made durable or passed over, or that
	// a sink has taken. After a failure a sink takes some again.
	Read int64 `json:"read"`
	// These count what is committed, as in [SinkStatus]. What a source has Landed is in its topic.
	Landed     int64 `json:"landed"`
	Rescued    int64 `json:"rescued"`
	Filtered   int64 `json:"filtered"`
	Dead       int64 `json:"dead"`
	Tombstones int64 `json:"tombstones"`
	Late       int64 `json:"late"`
	Files      int64 `json:"files"`
	// Errors counts failed tries.
	Errors int64 `json:"errors"`
}

func (c Counters) plus(d Counters, times int64) Counters {
	return Counters{
		Read: c.Read + times*d.Read, Landed: c.Landed + times*d.Landed, Rescued: c.Rescued + times*d.Rescued,
		Filtered: c.Filtered + times*d.Filtered, Dead: c.Dead + times*d.Dead, Tombstones: c.Tombstones + times*d.Tombstones,
		Late: c.Late + times*d.Late, Files: c.Files + times*d.Files, Errors: c.Errors + times*d.Errors,
	}
}

// Connectors says how each connector is doing, in the order of the pipelines and
// with each one's sources first. It asks nothing of the log, and may be called at any time.
func (r *Runtime) Connectors() []ConnectorStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	statuses := make([]ConnectorStatus, len(r.plan.jobs))
	for i, j := range r.plan.jobs {
		statuses[i] = r.observe(j.of)
		statuses[i].History = j.of.history()
	}
	return statuses
}

// Outage says why no broker can be reached. It is nil while one can.
func (r *Runtime) Outage() *Fault {
	if report := r.cluster.Report(); report.Failing() {
		return faultOf(report, true)
	}
	return nil
}

func faultOf(report health.Report, active bool) *Fault {
	if report.Err == nil {
		return nil
	}
	return &Fault{Message: report.Err.Error(), Since: report.Since, Time: report.Seen, Active: active}
}

// observe returns a connector's status, less its history, and notes a change of
// state. The caller holds the lock.
func (r *Runtime) observe(c *connector) ConnectorStatus {
	now, report := time.Now(), c.health.Report()
	status := ConnectorStatus{
		Name: c.name, Group: c.group.Name, Kind: c.kind, DeadTopic: dead.Topic(c.group.Name),
		Lag: c.lag(now), LastCommit: report.Committed, LastError: faultOf(report, report.Failing() || c.failure() != nil),
		Counters: c.earlier.plus(c.job.counters(), 1),
	}
	status.Counters.Errors, status.Rate = report.Errors, c.rate(now, status.Counters.Read)
	splits := 0
	if j := c.job; j.source != nil {
		stats := j.source.Stats()
		status.Type, status.Topics, splits = j.sourceSpec.Type, []string{j.sourceSpec.Topic}, stats.Splits
		if stats.Size > 0 {
			status.Progress = &Progress{Done: stats.Progress, Size: stats.Size}
		}
	} else {
		status.Type, status.Topics, status.Location = j.sinkSpec.Type, j.sinkSpec.Topics, j.location()
		_, status.Table = j.sinkSpec.Connector.(table.Sink)
	}

	status.State = r.stateOf(c, report, splits)
	// An outage is the cause of whatever else a connector then says.
	if outage := r.Outage(); outage != nil && (status.State == Starting || status.State == Running || status.State == Retrying) {
		status.State, status.LastError = Retrying, outage
	}
	if status.State != c.state {
		c.state, c.since = status.State, now
	}
	status.Since = c.since
	return status
}

func (r *Runtime) stateOf(c *connector, report health.Report, splits int) State {
	ended := c.run.ended()
	switch {
	case c.paused && ended:
		return Paused
	case c.paused:
		return Pausing
	case c.idle, !ended && !c.run.begun:
		return Starting
	case c.failure() != nil:
		return Failed
	case ended && r.cfg.Once && r.life.Err() == nil, ended && c.state == Finished:
		return Finished
	case ended:
		return Stopped
	case report.Retrying > 0:
		return Retrying
	case report.Abandoned > 0 && report.Abandoned >= splits:
		return Failed
	case report.Abandoned > 0:
		return Degraded
	case report.Working:
		return Running
	}
	return Starting
}

func (j *job) counters() Counters {
	if j.source != nil {
		s := j.source.Stats()
		return Counters{Read: s.Read, Landed: s.Read - s.Filtered - s.Dead, Filtered: s.Filtered, Dead: s.Dead}
	}
	s := j.sink.Stats()
	return Counters{
		Read: s.Taken, Landed: s.Landed, Rescued: s.Rescued, Filtered: s.Filtered,
		Dead: s.Dead, Tombstones: s.Tombstones, Late: s.Late, Files: s.Files,
	}
}

// reread counts the records that a sink took and let go without committing them.
func (j *job) reread() int64 {
	if j.sink == nil {
		return 0
	}
	stats := j.sink.Stats()
	return stats.Taken - stats.Read
}

func (j *job) location() string {
	if locator, ok := j.sinkSpec.Connector.(sdk.Locator); ok {
		return locator.Location()
	}
	return ""
}

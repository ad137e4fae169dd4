// Package health gathers what the parts of one connector say of themselves: that
// they have begun, committed, failed or mended. It imports nothing of the project.
package health

import (
	"sync"
	"time"
)

// doubt is how long a part that seems to work must go without failing to be believed.
const doubt = 3 * time.Second

// Monitor follows one connector. A part is any comparable value that stands for
// something that fails and mends by itself, such as a task or a split. The methods
// may be called concurrently, and those that report to a nil Monitor do nothing.
type Monitor struct {
	mu     sync.Mutex
	faults map[any]*fault
	report Report
}

type fault struct {
	err         error
	since, last time.Time
	final       bool
	// mendedAt, unless zero, is when the fault lapses.
	mendedAt time.Time
}

// Report is how a connector is doing.
type Report struct {
	// Working is set once it has got as far as moving records, were there any.
	Working bool
	// Retrying and Abandoned count the parts that fail now: those that will be
	// tried again, and those that will not.
	Retrying, Abandoned int
	// Err is the longest-standing fault, or else the last that there was. That
	// spell of failing began at Since, and was last seen at Seen.
	Err         error
	Since, Seen time.Time
	// Errors counts every failure.
	Errors    int64
	Committed time.Time
}

// Failing reports whether Err still holds.
func (r Report) Failing() bool { return r.Retrying+r.Abandoned > 0 }

func (m *Monitor) update(change func(now time.Time)) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for part, f := range m.faults {
		if !f.mendedAt.IsZero() && !now.Before(f.mendedAt) {
			delete(m.faults, part)
		}
	}
	change(now)
}

// Work notes that the connector has got going.
func (m *Monitor) Work() { m.update(func(time.Time) { m.report.Working = true }) }

// Commit notes that records have become durable.
func (m *Monitor) Commit() { m.update(func(now time.Time) { m.report.Committed = now }) }

// Fail notes that a part has failed, and will be tried again.
func (m *Monitor) Fail(part any, err error) { m.fail(part, err, false) }

// Abandon notes that a part has failed for good.
func (m *Monitor) Abandon(part any, err error) { m.fail(part, err, true) }

func (m *Monitor) fail(part any, err error, final bool) {
	m.update(func(now time.Time) {
		if len(m.faults) == 0 {
			m.faults, m.report.Since = map[any]*fault{}, now
		}
		since := now
		if earlier := m.faults[part]; earlier != nil {
			since = earlier.since
		}
		m.faults[part] = &fault{err: err, since: since, last: now, final: final}
		m.report.Err, m.report.Seen = err, now
		m.report.Errors++
	})
}

// Mend notes that a part works, or is gone.
func (m *Monitor) Mend(part any) { m.update(func(time.Time) { delete(m.faults, part) }) }

// Hope notes that a part seems to work, but may have no records to prove it with.
// It counts as mended unless it soon fails again.
func (m *Monitor) Hope(part any) {
	m.update(func(now time.Time) {
		if f := m.faults[part]; f != nil && f.mendedAt.IsZero() {
			f.mendedAt = now.Add(doubt)
		}
	})
}

// Stop notes that every part has ended, for the reason err or at someone's wish.
func (m *Monitor) Stop(err error) {
	m.update(func(now time.Time) {
		if err != nil {
			if len(m.faults) == 0 {
				m.report.Since = now
				m.report.Errors++
			}
			m.report.Err, m.report.Seen = err, now
		}
		m.faults, m.report.Working = nil, false
	})
}

// Report returns the state of things now.
func (m *Monitor) Report() (report Report) {
	m.update(func(time.Time) {
		report = m.report
		var oldest *fault
		for _, f := range m.faults {
			if f.final {
				report.Abandoned++
			} else {
				report.Retrying++
			}
			if oldest == nil || f.since.Before(oldest.since) {
				oldest, report.Err, report.Seen = f, f.err, f.last
			}
		}
	})
	return report
}

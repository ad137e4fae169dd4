package connect

import (
	"context"
	"slices"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
)

const (
	sampleInterval = 2 * time.Second
	historyLength  = 5 * time.Minute
	rateWindow     = 10 * time.Second

	lagInterval = time.Second
	// lagLifetime is how long a measurement stands when no other can be had.
	lagLifetime = 10 * time.Second
)

// Sample is a moment in a connector's history.
type Sample struct {
	Time time.Time `json:"time"`
	// Rate is the records read a second, since the sample before.
	Rate float64 `json:"rate"`
	Lag  *Lag    `json:"lag,omitempty"`
}

// reading is what a [Sample] is made from.
type reading struct {
	time time.Time
	read int64
	lag  *Lag
}

func (r reading) rateUntil(now time.Time, read int64) float64 {
	return float64(read-r.read) / max(now.Sub(r.time), time.Second).Seconds()
}

// sample takes readings of every connector until the runtime ends.
func (r *Runtime) sample() {
	for going := true; going; going = retry.Sleep(r.life, sampleInterval) {
		r.mu.Lock()
		for _, j := range r.plan.jobs {
			c, status := j.of, r.observe(j.of)
			if len(c.readings) > int(historyLength/sampleInterval) {
				c.readings = slices.Delete(c.readings, 0, 1)
			}
			c.readings = append(c.readings, reading{time.Now(), status.Counters.Read, status.Lag})
		}
		r.mu.Unlock()
	}
}

func (c *connector) history() (samples []Sample) {
	for i := 1; i < len(c.readings); i++ {
		this := c.readings[i]
		samples = append(samples, Sample{Time: this.time, Rate: c.readings[i-1].rateUntil(this.time, this.read), Lag: this.lag})
	}
	return samples
}

func (c *connector) rate(now time.Time, read int64) float64 {
	for _, earlier := range c.readings {
		if now.Sub(earlier.time) <= rateWindow {
			return earlier.rateUntil(now, read)
		}
	}
	return 0
}

// measure keeps a sink's backlog up to date until ctx ends.
func (r *Runtime) measure(ctx context.Context, j *job) {
	c, meter := j.of, j.sink.NewMeter()
	for going := true; going; going = retry.Sleep(ctx, lagInterval) {
		backlog, err := meter.Measure(ctx)
		if retry.UnlessStopped(err) != nil {
			c.log.Debug("could not measure the lag", "cause", err)
		}
		r.mu.Lock()
		if err == nil && ctx.Err() == nil {
			c.backlog, c.measured = backlog, time.Now()
		}
		r.mu.Unlock()
	}
}

func (c *connector) lag(now time.Time) *Lag {
	if now.Sub(c.measured) > lagLifetime {
		return nil
	}
	lag := &Lag{Records: c.backlog.Records}
	if !c.backlog.Oldest.IsZero() {
		lag.Seconds = max(now.Sub(c.backlog.Oldest), 0).Round(time.Millisecond).Seconds()
	}
	return lag
}

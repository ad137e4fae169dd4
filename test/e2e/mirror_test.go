package e2e

import (
	"crypto/rand"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/logchute/logchute/internal/logclient"
)

// newMirror returns a project that lands a new topic of another cluster, and a way
// to add records there.
func newMirror(t *testing.T, address string) (p *project, add func(from, to int)) {
	client, topic := dial(t, address), "mirrored-"+rand.Text()
	_, err := client.EnsureTopic(t.Context(), topic, logclient.Topic{Partitions: 3})
	check(t, err)
	source := fmt.Sprintf("{name: in, type: kafka, brokers: %q, topics: %s, topic: t}", address, topic)
	p = newProject(t, "name: p\ntopics: {t: {partitions: 2}}\nsources: ["+source+"]"+sink(1, "20ms"))
	return p, func(from, to int) { produce(t, client, topic, from, to) }
}

func killAMirror(t *testing.T, upstream string) {
	p, add := newMirror(t, upstream)
	random, written := seeded(t), 0
	for range scale(8, 60) {
		add(written, written+10_000)
		written += 10_000
		run := p.run()
		// Some kills fall among the first batches, and the rest among commits.
		run.await([]string{`msg=running`, `msg=committed`}[random.IntN(2)])
		<-time.After(time.Duration(random.Int64N(int64(p.destination.window))))
		run.kill()
	}
	p.once()
	p.wantSound()
	p.wantEveryRecord(written)
	if again := p.once(); again.Sources[0].Read != 0 {
		t.Errorf("another run read more: %+v", again)
	}
}

func TestMirrorKillsLoseNothing(t *testing.T) {
	t.Parallel()
	killAMirror(t, newProject(t, "").start("broker").brokerAddress())
}

func TestMirrorOutlastsItsUpstreamsRestartAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	other, between := newProject(t, ""), newProxy(t, "")
	restart := func() *process {
		broker := other.start("broker", "--advertise", between.address)
		between.retarget(broker.brokerAddress())
		return broker
	}
	upstream := restart()
	p, add := newMirror(t, between.address)
	run := p.run()
	land := func(from, to int) {
		add(from, to)
		eventually(t, "the records land", func() bool { return len(p.column("n")) >= to })
	}
	land(0, 1000)
	between.startOutage()
	upstream.kill()
	run.await(`will try again.*upstream partition`)
	restart()
	between.endOutage()
	land(1000, 2000)
	run.signal(syscall.SIGTERM)
	run.summary()
	p.once()
	p.wantSequence("the records", p.column("n"), 2000)
}

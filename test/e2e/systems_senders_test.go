package e2e

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// listening returns the address of a process's listener for a protocol.
func (p *process) listening(protocol string) string {
	p.t.Helper()
	return p.await(`msg=listening .*protocol=` + protocol + ` address=(\S+)`)
}

// stopWhileSending ends a listening source again and again, mostly with SIGKILL,
// while several senders keep it busy. Then each record for which send returned nil
// must be in the table. The source is in YAML, and feeds topic t.
func stopWhileSending(t *testing.T, source, protocol string, send func(address string, from, to int) error) {
	const senders, each = 4, 50
	p, random := newProject(t, "name: p\ntopics: {t: {partitions: 2}}\nsources: ["+source+"]"+sink(1, "50ms")), seeded(t)
	var next atomic.Int64
	var mu sync.Mutex
	var confirmed []int64
	for round := range scale(8, 80) {
		run := p.run()
		address := run.listening(protocol)
		var sending sync.WaitGroup
		var working, ending atomic.Bool
		for range senders {
			sending.Go(func() {
				for !ending.Load() {
					to := next.Add(each)
					if send(address, int(to-each), int(to)) != nil {
						return
					}
					working.Store(true)
					mu.Lock()
					for n := to - each; n < to; n++ {
						confirmed = append(confirmed, n)
					}
					mu.Unlock()
				}
			})
		}
		eventually(t, "a sender is confirmed", working.Load)
		<-time.After(time.Duration(random.Int64N(int64(p.destination.window))))
		ending.Store(true) // Those that are under way meet the signal.
		if round%4 == 3 {
			run.signal(syscall.SIGTERM)
			run.summary()
		}
		run.kill()
		sending.Wait()
	}
	p.once()
	p.wantSound()
	landed := slices.Sorted(slices.Values(p.column("n")))
	for _, n := range confirmed {
		if _, found := slices.BinarySearch(landed, n); !found {
			t.Fatalf("record %d was confirmed to its sender, and is not in the table", n)
		}
	}
	if rows := len(landed); len(slices.Compact(landed)) != rows {
		t.Error("a record that was sent once is in the table twice")
	}
	t.Logf("%d records were sent, and %d confirmed", next.Load(), len(confirmed))
}

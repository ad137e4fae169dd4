package connect

import (
	"fmt"

	"github.com/logchute/logchute/internal/units"
)

const (
	defaultMemory  = 1 << 30
	minMemory      = 128 << 20
	minWriterBytes = 4 << 20
)

// budget divides the process's memory. Connectors are promised well under half
// of it, because the collector lets the heap grow to twice what is live, and
// the broker and the program itself need room too.
type budget struct {
	total          int64
	sources, tasks int64
}

func newBudget(cfg Config) budget {
	b := budget{total: cfg.Memory}
	for _, pipeline := range cfg.Pipelines {
		b.sources += int64(len(pipeline.Sources))
		for _, sink := range pipeline.Sinks {
			b.tasks += int64(sink.Tasks)
		}
	}
	return b
}

func (b budget) check() error {
	if need := max(minMemory, 4*minWriterBytes*b.tasks); b.total < need {
		return fmt.Errorf("a memory budget of %s is too small for these pipelines; give --memory at least %s",
			units.FormatSize(b.total), units.FormatSize(need))
	}
	return nil
}

// writerBytes is what one sink task's writer may hold.
func (b budget) writerBytes() int64 { return b.total / 4 / b.tasks }

// fetchBytes is the size of one sink task's fetches. It holds two at a time,
// decompressed and with a struct for each record.
func (b budget) fetchBytes() int32 { return int32(min(max(b.total/128/b.tasks, 256<<10), 4<<20)) }

// inFlightBytes is what one source may have read and not yet made durable.
func (b budget) inFlightBytes() int64 { return min(b.total/16/b.sources, 24<<20) }

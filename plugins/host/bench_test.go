package host_test

import (
	"bytes"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/host"
	"github.com/logchute/logchute/plugins/sdk"
)

// BenchmarkWrite reports the CPU of both processes, for a sink that does nothing.
func BenchmarkWrite(b *testing.B) {
	batch := sdk.SinkBatch{Records: slices.Repeat([]sdk.Record{{Value: bytes.Repeat([]byte("x"), 327), Timestamp: time.Now()}}, 3000)}
	plugin, err := host.Load(b.Context(), config("sink"))
	check(b, err)
	defer plugin.Close()
	writer, before := open(b, newSink(b, plugin, "{}"), new(logBuffer)), cpu(b)
	for b.Loop() {
		_, err := writer.Write(b.Context(), batch)
		check(b, err)
	}
	plugin.Close()
	b.ReportMetric(float64(cpu(b)-before)/float64(b.N*len(batch.Records)), "cpu-ns/record")
}

func cpu(b *testing.B) (total int64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(who, &usage))
		total += usage.Utime.Nano() + usage.Stime.Nano()
	}
	return total
}

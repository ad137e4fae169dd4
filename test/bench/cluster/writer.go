package main

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// writer produces one record at a time, round the partitions, with acks=all.
type writer struct {
	stopping atomic.Bool
	count    atomic.Int64
	running  sync.WaitGroup

	// These are for after finish.
	acknowledged, failed int
	longestPause         time.Duration
}

func startWriter(c *cluster, topic string, size int) *writer {
	w := &writer{}
	client := c.client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(0))
	value := make([]byte, size)
	_, _ = rand.Read(value) // documented never to fail
	w.running.Go(func() {
		defer client.Close()
		for ; !w.stopping.Load(); w.count.Add(1) {
			began := time.Now()
			if client.ProduceSync(context.Background(), &kgo.Record{Value: value}).FirstErr() != nil {
				w.failed++
			} else {
				w.acknowledged++
			}
			w.longestPause = max(w.longestPause, time.Since(began))
		}
	})
	w.awaitMore()
	return w
}

func (w *writer) awaitMore() {
	for goal := w.count.Load() + 20; w.count.Load() < goal; {
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *writer) finish() {
	w.stopping.Store(true)
	w.running.Wait()
}

package e2e

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/sdk"
)

// With this first argument the test binary is a worker that runs [counters].
const counterWorkerArg = "counter-worker"

const counterSplits = 24

// counters is a source that workers share. Each of its splits counts up to the number
// in the file "limit", and its records are "<split> <count>".
type counters struct{}

// runCounterWorker takes the suffix of the pipeline's and the topic's names, and
// runs until SIGTERM in a data directory of its own.
func runCounterWorker(suffix string) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	d := destination{suffix: suffix}
	runtime, err := connect.Start(ctx, connect.Config{
		Pipelines: []*spec.Pipeline{{Name: d.pipeline(), Sources: []spec.Source{{Name: "in", Topic: d.topic(), Connector: counters{}}}}},
		Brokers:   strings.Split(os.Getenv("LOGCHUTE_BROKERS"), ","), DataDir: fmt.Sprint("worker-", os.Getpid()),
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err == nil {
		<-ctx.Done()
		err = runtime.Close()
	}
	if err != nil {
		log.Panic(err)
	}
}

func (counters) Splits(context.Context) (splits []sdk.Split, _ error) {
	for i := range counterSplits {
		splits = append(splits, sdk.Split{ID: fmt.Sprint("s", i), Endless: true})
	}
	return splits, nil
}

func (counters) Open(_ context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	at, _ := strconv.Atoi(string(task.Position)) // A new split has none.
	c := &counter{split: task.Split.ID, at: at, log: task.Log}
	c.log.Info("opened", "split", c.split, "at", at)
	return c, nil
}

type counter struct {
	split string
	at    int
	log   *slog.Logger
}

func (c *counter) Read(ctx context.Context) (batch sdk.SourceBatch, err error) {
	for {
		text, _ := os.ReadFile("limit") // While it is missing or being written, there is nothing new.
		for limit, _ := strconv.Atoi(string(text)); c.at < limit; c.at++ {
			batch.Records = append(batch.Records, sdk.Record{Value: fmt.Append(nil, c.split+" ", c.at)})
		}
		if len(batch.Records) > 0 {
			batch.Position = strconv.AppendInt(nil, int64(c.at), 10)
			return batch, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return batch, ctx.Err()
		}
	}
}

func (c *counter) Ack(_ context.Context, position []byte) error {
	c.log.Info("acked", "split", c.split, "at", string(position))
	return nil
}

func (c *counter) Close() error {
	c.log.Info("closed", "split", c.split, "at", c.at)
	return nil
}

package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/logchute/logchute/connect"
)

// killEveryThird makes the pipeline fail the records whose n is a multiple of 3.
func (r *replayed) killEveryThird() {
	r.setPipeline(r.pipeline(1) + "      - filter: 'n % 3 != 0 || user > 0'\n")
}

func (r *replayed) startRetry() *process { return r.start("dead", "retry", "pipeline.yaml", "--json") }

func (r *replayed) retry() connect.RetryResult {
	r.t.Helper()
	var results []connect.RetryResult
	check(r.t, json.Unmarshal([]byte(r.succeed("dead", "retry", "pipeline.yaml", "--json")), &results))
	return results[0]
}

func TestDeadLettersLandOnceAfterRetentionHasRemovedTheirRecords(t *testing.T) {
	t.Parallel()
	retryPastRetention(t, localFolder(t))
}

func retryPastRetention(t *testing.T, d destination) {
	r := newReplayed(t, d, "", d.sink(1, "1h"))
	r.killEveryThird()
	r.commit(2, 30)
	_, err := r.client.Admin.DeleteRecords(t.Context(), kadm.Offsets{d.topic(): {0: {Topic: d.topic(), At: 60}}})
	check(t, err)
	r.setVersion(2)
	if first, second := r.retry(), r.retry(); first.Written != 20 || second.Written != 0 {
		t.Fatalf("the retries gave %+v and %+v; want 20 rows and none", first, second)
	}
	r.wantAll()
}

func TestKilledRetriesBesideASinkLandEachLetterOnce(t *testing.T) {
	t.Parallel()
	d := localFolder(t)
	r, random := newReplayed(t, d, "partitions: 3", d.sink(2, "10ms")), seeded(t)
	r.killEveryThird()
	sink := r.run()
	var whole time.Duration
	for round := range scale(10, 150) {
		r.produce(300)
		eventually(t, "the sink has committed", func() bool { v := r.verify(0); return v.Rows+v.Dead == int64(r.produced) })
		if round == 0 { // The sink keeps the file that it started with.
			r.setVersion(2)
			began := time.Now()
			r.retry()
			whole = time.Since(began)
			continue
		}
		retries := []*process{r.startRetry(), r.startRetry()}
		<-time.After(time.Duration(random.Int64N(int64(2 * whole))))
		for _, retry := range retries {
			retry.kill()
		}
	}
	sink.kill()
	r.retry()
	r.once()
	r.wantSequence("the records", r.column("n"), int64(r.produced))
	// Only a later replay shows that a killed retry is dead, and its staged files garbage.
	r.replay("--from", "earliest")
	r.wantAll()
}

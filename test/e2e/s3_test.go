//go:build integration

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestS3KillsAtRandomMomentsLandEveryOffsetOnce(t *testing.T) {
	for _, tasks := range []int{1, 3} {
		t.Run(fmt.Sprint(tasks, " tasks"), func(t *testing.T) {
			t.Parallel()
			killAtRandomMoments(t, onS3(t), tasks)
		})
	}
}

func TestS3AFrozenWorkerWakesAndPublishesNothingStale(t *testing.T) {
	t.Parallel()
	freezeAndWake(t, onS3(t))
}

func TestS3LostRepliesDoubleNothing(t *testing.T) {
	// With one attempt every loss reaches the ledger, and with five the SDK repeats the request.
	for _, attempts := range []string{"AWS_MAX_ATTEMPTS=1", "AWS_MAX_ATTEMPTS=5"} {
		t.Run(attempts, func(t *testing.T) {
			t.Parallel()
			d, between := onS3ThroughAProxy(t)
			d.env = append(d.env, attempts)
			loseReplies(t, d, between)
		})
	}
}

func TestS3AnOutageIsOutlasted(t *testing.T) {
	t.Parallel()
	d, between := onS3ThroughAProxy(t)
	outlastAnOutage(t, d, between)
}

func TestS3ARunOnceGivesUpOnAnOutage(t *testing.T) {
	t.Parallel()
	d, between := onS3ThroughAProxy(t)
	giveUpOnAnOutage(t, d, between)
}

func TestS3AReplayChangesItsRangeAndNoOtherRow(t *testing.T) {
	t.Parallel()
	replayARange(t, onS3(t))
}

func TestS3AReplayOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	d, between := onS3ThroughAProxy(t)
	d.env = append(d.env, "AWS_MAX_ATTEMPTS=1")
	r := newFiveCommitsAt(t, d, "")
	r.setVersion(2)
	replay, answer := r.startOnTerminal("replay", "pipeline.yaml", "--from", "earliest")
	replay.await(`\[y/N\]`)
	between.startOutage()
	answer("yes")
	replay.await(`will try again`)
	between.endOutage()
	if code := replay.exitCode(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	r.wantVersions(r.throughout(2))
	r.wantAll()
}

func TestS3DeadLettersLandOnce(t *testing.T) {
	t.Parallel()
	retryPastRetention(t, onS3(t))
}

func TestS3AKilledReplayLeavesTheOldRowsOrTheNew(t *testing.T) {
	t.Parallel()
	killReplays(t, onS3(t))
}

func TestS3TwoReplaysAtOnceDoubleNothing(t *testing.T) {
	t.Parallel()
	raceReplays(t, onS3(t))
}

// stopBeforePublishing lands 30 records, and commits 30 more from a sink that ends
// without having been able to complete their uploads.
func stopBeforePublishing(t *testing.T, table *s3Table) *replayed {
	d := table.direct()
	r := newReplayed(t, d, "", d.sink(1, "1h"))
	r.commit(1, 30)
	minio := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: table.address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost && request.URL.Query().Has("uploadId") {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			minio.ServeHTTP(w, request)
		}
	}))
	defer front.Close()
	r.produce(30)
	r.setPipeline(strings.Replace(r.pipeline(1), table.address, front.Listener.Addr().String(), 1))
	r.run("--once", "--retry-for", "1ms").wantFailure(`gave up.*complete the upload`)
	r.setVersion(1)
	return r
}

func TestS3AbortedUploadsLoseNothing(t *testing.T) {
	t.Parallel()
	table := newS3Table(t)
	r := stopBeforePublishing(t, table)
	uploads := table.uploads()
	if len(uploads) == 0 {
		t.Fatal("there is no upload to abort")
	}
	for _, upload := range uploads {
		_, err := table.client.AbortMultipartUpload(t.Context(), &s3.AbortMultipartUploadInput{Bucket: &table.bucket, Key: upload.Key, UploadId: upload.UploadId})
		check(t, err)
	}
	r.verify(0)
	r.once()
	r.wantAll()
}

func TestS3AnExpiredPieceIsNoticedAndRestored(t *testing.T) {
	t.Parallel()
	table := newS3Table(t)
	r := stopBeforePublishing(t, table)
	pieces, err := stagedFiles(table)
	if check(t, err); len(pieces) != 3 {
		t.Fatalf("the pieces are %q; want one for each of three hours", pieces)
	}
	_, err = table.client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &table.bucket, Key: new(table.prefix + pieces[0])})
	check(t, err)
	problems := r.verify(1).Problems
	if len(problems) != 1 {
		t.Fatalf("verify finds %+v; want one file", problems)
	}
	r.run("--once").wantFailure(problems[0].Path + `.*logchute verify`)

	r.replay("--from", "0:30", "--restore")
	r.commit(1, 30)
	r.wantAll()
}

func TestS3AFileLargerThanTheMemoryBudgetLands(t *testing.T) {
	const records, budget = 60_000, 128 << 20
	d := onS3(t)
	p := newProjectAt(t, d, topicAndSource+d.sink(1, "1h, size: 1GiB")+"    compression: none\n")
	for from := 0; from < records; from += 1000 {
		p.appendRecords(from, from+1000, func(i int) string {
			return fmt.Sprintf(`{"n":%d,"user":%d,"ts":"2026-01-01T00:00:00Z","text":"%s"}`, i, i, strings.Repeat(rand.Text(), 100))
		})
	}
	if files := p.onceWithin(budget).Files; files != 1 {
		t.Errorf("got %d files; want one", files)
	}
	p.wantSound()
}

func TestS3JSONLinesLandAsTheyCame(t *testing.T) {
	t.Parallel()
	d := onS3(t)
	p := newProjectAt(t, d, topicAndSource+d.sink(2, "1h")+"    format: jsonl\n    encryption: {type: AES256}\n")
	p.appendRecords(0, 1000, event)
	p.once()
	var landed []int64
	for _, path := range p.files(".jsonl") {
		data, err := d.table.read(path)
		check(t, err)
		for line := range strings.Lines(string(data)) {
			var row struct{ N int64 }
			check(t, json.Unmarshal([]byte(line), &row))
			if want := strings.Trim(event(int(row.N)), "{}"); !strings.Contains(line, want) {
				t.Fatalf("%s has the line %s; want %s in it", path, line, want)
			}
			landed = append(landed, row.N)
		}
	}
	p.wantSequence("the records", landed, 1000)
	p.wantVerified()
}

func TestS3TheShippedPipelineLands(t *testing.T) {
	t.Parallel()
	table := newS3Table(t)
	d := table.direct()
	d.env = slices.Concat(d.env, []string{"S3_ENDPOINT=http://" + table.address, "S3_BUCKET=" + table.bucket, "S3_PREFIX=" + table.prefix})
	p := newProjectAt(t, d, "")
	p.copyShipped()
	if landed := p.start("run", "pipelines/s3.yaml", "--once", "--json").summary().Sinks[0].Landed; landed != 300 || len(p.files(".parquet")) == 0 {
		t.Errorf("landed %d records in %q; want 300", landed, p.files(".parquet"))
	}
	p.succeed("verify", "pipelines/s3.yaml")
}

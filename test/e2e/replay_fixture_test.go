package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/xitongsys/parquet-go-source/buffer"
	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/reader"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/logclient"
)

// replayed is a project whose pipeline stamps each row with a version, so that a
// row shows which replay made it.
type replayed struct {
	*project
	// broker is the project's own, unless the destination names a log.
	broker *process
	client *logclient.Client
	// temp is TMPDIR.
	temp string
	// head is the pipeline file up to its transforms.
	head string
	// produced counts the records, whose n runs from 0.
	produced int
}

// newReplayed takes the options of the topic, and a sink.
func newReplayed(t *testing.T, d destination, topic, sink string) *replayed {
	r := &replayed{project: newProjectAt(t, d, ""), head: d.head(topic) + sink, temp: t.TempDir()}
	brokers := d.brokers
	if brokers == "" {
		r.broker = r.start("broker", "--config", "log.retention.check.interval.ms=50")
		brokers = r.broker.brokerAddress()
	}
	r.client = dial(t, brokers)
	r.destination.env = append(slices.Clone(d.env), "LOGCHUTE_BROKERS="+brokers, "TMPDIR="+r.temp)
	r.setVersion(1)
	r.once()
	return r
}

// newFiveCommits has landed offsets 0 to 99 of one partition, twenty at a time.
func newFiveCommits(t *testing.T, topic string) *replayed {
	return newFiveCommitsAt(t, localFolder(t), topic)
}

func newFiveCommitsAt(t *testing.T, d destination, topic string) *replayed {
	r := newReplayed(t, d, topic, d.sink(1, "1h"))
	r.commit(5, 20)
	return r
}

func (r *replayed) pipeline(version int) string {
	return fmt.Sprintf("%s    transforms:\n      - set: {version: \"%d\"}\n", r.head, version)
}

func (r *replayed) setVersion(version int) { r.setPipeline(r.pipeline(version)) }

func (r *replayed) produce(count int) {
	produce(r.t, r.client, r.destination.topic(), r.produced, r.produced+count)
	r.produced += count
}

func (r *replayed) commit(commits, records int) {
	for range commits {
		r.produce(records)
		r.once()
	}
}

// overwrite produces records with the keys of earlier ones, and so lets
// compaction remove those.
func (r *replayed) overwrite(from, to int) {
	for key := from; key < to; key++ {
		record := &kgo.Record{Topic: r.destination.topic(), Key: fmt.Append(nil, key), Value: []byte(event(r.produced))}
		check(r.t, r.client.ProduceSync(r.t.Context(), record).FirstErr())
		r.produced++
	}
}

func (r *replayed) startReplay(flags ...string) *process {
	return r.start(append([]string{"replay", "pipeline.yaml", "--yes", "--json"}, flags...)...)
}

func (r *replayed) replay(flags ...string) (result connect.ReplayResult) {
	r.t.Helper()
	replay := r.startReplay(flags...)
	if code := replay.exitCode(); code != 0 {
		r.t.Fatalf("replay: exit code %d", code)
	}
	check(r.t, json.Unmarshal([]byte(replay.stdout.String()), &result))
	return result
}

// wantRefused checks that a replay fails with a message, and touches no file.
func (r *replayed) wantRefused(message string, flags ...string) {
	r.t.Helper()
	before := r.files(".parquet")
	replay := r.startReplay(flags...)
	if replay.await(`(?s)` + message + `.*The table is unchanged`); replay.exitCode() != 1 {
		r.t.Fatal("want exit code 1")
	}
	if after := r.files(".parquet"); !slices.Equal(before, after) {
		r.t.Fatalf("the files were %q, and are %q", before, after)
	}
	r.wantNothingStaged()
}

func (r *replayed) verify(wantCode int) connect.VerifyResult {
	r.t.Helper()
	verify := r.start("verify", "pipeline.yaml", "--json")
	if code := verify.exitCode(); code != wantCode {
		r.t.Fatalf("verify: exit code %d; want %d\n%s", code, wantCode, verify.stdout.String())
	}
	var results []connect.VerifyResult
	check(r.t, json.Unmarshal([]byte(verify.stdout.String()), &results))
	return results[0]
}

// wantAll checks a table at rest for every record once.
func (r *replayed) wantAll() {
	r.t.Helper()
	r.wantSequence("the records", r.column("n"), int64(r.produced))
	r.wantSound()
	if rows := r.verify(0).Rows; rows != int64(r.produced) {
		r.t.Fatalf("verify counts %d rows; want %d", rows, r.produced)
	}
}

// versions describes runs of records by their version, as "0-19:1 20-59:2".
func (r *replayed) versions() string {
	r.t.Helper()
	versions, byRecord := r.column("version"), map[int64]int64{}
	for row, n := range r.column("n") {
		if _, twice := byRecord[n]; twice {
			r.t.Fatalf("record %d has two rows", n)
		}
		byRecord[n] = versions[row]
	}
	var runs []string
	var first int64
	for _, n := range slices.Sorted(maps.Keys(byRecord)) {
		if byRecord[n-1] != byRecord[n] {
			first = n
		}
		if byRecord[n+1] != byRecord[n] {
			runs = append(runs, fmt.Sprintf("%d-%d:%d", first, n, byRecord[n]))
		}
	}
	return strings.Join(runs, " ")
}

// wantVersions checks that the rows are one of some descriptions, and returns which.
func (r *replayed) wantVersions(allowed ...string) int {
	r.t.Helper()
	got := r.versions()
	which := slices.Index(allowed, got)
	if which < 0 {
		r.t.Fatalf("the records' versions are %q; want one of %q", got, allowed)
	}
	return which
}

// throughout describes a table whose every row has one version.
func (r *replayed) throughout(version int) string {
	return fmt.Sprintf("0-%d:%d", r.produced-1, version)
}

// wantInt32 checks a column's type in every file.
func (r *replayed) wantInt32(column string) {
	r.t.Helper()
	for _, path := range r.files(".parquet") {
		data, err := r.destination.table.read(path)
		check(r.t, err)
		source, err := buffer.NewBufferFile(data)
		check(r.t, err)
		file := reader.ParquetReader{PFile: source}
		check(r.t, file.ReadFooter())
		if !slices.ContainsFunc(file.Footer.Schema, func(field *parquet.SchemaElement) bool {
			return field.Name == column && field.GetType() == parquet.Type_INT32
		}) {
			r.t.Fatalf("%s has no int32 column %s", path, column)
		}
	}
}

package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func partitionOf(index int32) sdk.Partition { return sdk.Partition{Topic: "events", Index: index} }

func at(offset sdk.Offset) sdk.Position { return sdk.Position{TopicID: "id", Offset: offset} }

// request claims partitions of a topic that has three, and starts at offset 0.
func request(indexes ...int32) Request {
	starts := map[sdk.Partition]sdk.Position{partitionOf(0): at(0), partitionOf(1): at(0), partitionOf(2): at(0)}
	r := Request{
		Task:        sdk.SinkTask{ClusterID: "cluster", Group: "pipeline.lake", Start: starts, Earliest: starts, Log: slog.New(slog.DiscardHandler)},
		Layout:      Layout{Format: "parquet"},
		TailEntries: 4,
	}
	for _, index := range indexes {
		r.Task.Partitions = append(r.Task.Partitions, partitionOf(index))
	}
	return r
}

func mustClaim(t *testing.T, s store.Store, r Request) *Writer {
	t.Helper()
	w, err := Claim(t.Context(), s, r)
	must(t, err)
	return w
}

// staged returns a commit of one record of a partition, with its file staged.
func staged(t *testing.T, w *Writer, index int32) Commit {
	from := w.Position(partitionOf(index))
	path := fmt.Sprintf("%d-%d-by-%d", index, from.Offset, w.ID())
	handles, err := w.store.Stage(t.Context(), w.ID(), []string{path}, func(int, io.Writer) error { return nil })
	must(t, err)
	return Commit{
		Ranges: []Range{{Partition: Partition(partitionOf(index)), From: Position(from), To: Position(at(from.Offset + 1)), Landed: 1}},
		Files:  []File{{Path: path, Staged: handles[0], Rows: 1}},
	}
}

func land(t *testing.T, w *Writer, index int32, commits int) {
	t.Helper()
	for range commits {
		must(t, w.Commit(t.Context(), staged(t, w, index)))
	}
}

func wantPermanent(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !sdk.IsPermanent(err) || errors.Is(err, sdk.ErrConflict) {
		t.Fatalf("got %v; want a permanent error", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q does not say %q", err, part)
		}
	}
}

func TestTheFirstClaimRecordsStartAndLaterPartitionsBeginAtEarliest(t *testing.T) {
	s := storetest.NewMemory().Store()
	first := request(0)
	first.Task.Start = map[sdk.Partition]sdk.Position{partitionOf(0): at(10), partitionOf(1): at(11)}
	mustClaim(t, s, first)

	second := request(0, 1, 2)
	second.Task.Start = map[sdk.Partition]sdk.Position{partitionOf(0): at(90), partitionOf(1): at(91), partitionOf(2): at(92)}
	second.Task.Earliest = map[sdk.Partition]sdk.Position{partitionOf(0): at(50), partitionOf(1): at(51), partitionOf(2): at(52)}
	w := mustClaim(t, s, second)
	for index, want := range []sdk.Offset{10, 11, 52} {
		if got := w.Position(partitionOf(int32(index))); got != at(want) {
			t.Errorf("partition %d is at %v; want %d", index, got, want)
		}
	}
}

func TestAnotherOwnerIsRefusedUntilItAdoptsWhichFencesEveryone(t *testing.T) {
	s := storetest.NewMemory().Store()
	old := mustClaim(t, s, request(0))
	land(t, old, 0, 1)
	otherCluster, otherGroup := request(1), request(1)
	otherCluster.Task.ClusterID, otherGroup.Task.Group = "elsewhere", "renamed.lake"
	for _, other := range []Request{otherCluster, otherGroup} {
		_, err := Claim(t.Context(), s, other)
		wantPermanent(t, err, "group pipeline.lake of cluster cluster", "adopt: true")
	}
	land(t, old, 0, 1)

	otherGroup.Adopt = true
	adopter := mustClaim(t, s, otherGroup)
	if err := old.Commit(t.Context(), staged(t, old, 0)); !errors.Is(err, sdk.ErrConflict) {
		t.Errorf("the old owner's commit = %v; want a conflict", err)
	}
	_, err := Claim(t.Context(), s, request(0))
	wantPermanent(t, err, "renamed.lake")

	otherGroup.Task.Partitions = []sdk.Partition{partitionOf(0)}
	if got := mustClaim(t, s, otherGroup).Position(partitionOf(0)); got != at(2) {
		t.Errorf("the new owner resumes at %v; want %v", got, at(2))
	}
	land(t, adopter, 1, 1) // The second task had nothing to adopt, and fenced no one.
}

func TestAnotherLayoutIsRefusedEvenToAnAdopter(t *testing.T) {
	s := storetest.NewMemory().Store()
	mustClaim(t, s, request(0))
	for want, layout := range map[string]Layout{
		"jsonl":                  {Format: "jsonl"},
		"{by: day, zone: UTC}":   {Format: "parquet", By: "day", Zone: "UTC"},
		"{fields: [country, b]}": {Format: "parquet", Fields: []string{"country", "b"}},
	} {
		other := request(0)
		other.Layout, other.Adopt = layout, true
		_, err := Claim(t.Context(), s, other)
		wantPermanent(t, err, "parquet with no partition", want)
	}
}

func TestCleaningSparesLiveWritersAndNewerOnes(t *testing.T) {
	s := storetest.NewMemory().Store()
	staged(t, mustClaim(t, s, request(0)), 0)
	live := mustClaim(t, s, request(1))
	liveCommit := staged(t, live, 1)
	var newer *Writer
	var newerCommit Commit
	mustClaim(t, storetest.Intercept(s, func(call storetest.Call, do func() error) error {
		if call.Method == "Staged" && newer == nil {
			newer = mustClaim(t, s, request(2))
			newerCommit = staged(t, newer, 2)
		}
		return do()
	}), request(0))
	must(t, live.Commit(t.Context(), liveCommit))
	must(t, newer.Commit(t.Context(), newerCommit))
	if left, err := s.Staged(t.Context()); err != nil || len(left) > 0 {
		t.Errorf("the dead writer left %v, %v", left, err)
	}
}

func TestCleaningSparesWhatADeadWriterCommitted(t *testing.T) {
	s := storetest.NewMemory().Store()
	dead := mustClaim(t, s, request(0))
	commit := staged(t, dead, 0)
	commit.Writer = dead.id
	for _, e := range []entry{{Commit: &commit}, {Claim: &claim{Partitions: []Partition{commit.Ranges[0].Partition}}}} {
		_, err := dead.append(t.Context(), func() (entry, error) { return e, nil })
		must(t, err)
	}
	must(t, dead.clean(t.Context()))
	must(t, dead.finishAll(t.Context()))
	if files, err := s.Files(t.Context()); err != nil || len(files) != 1 {
		t.Errorf("the table holds %v, %v; want the committed file", files, err)
	}
}

func TestHistoryAndTheTailHoldEveryEntryOnce(t *testing.T) {
	s := storetest.NewMemory().Store()
	a := mustClaim(t, s, request(0))
	// This writer's checkpoints fail, so its history files overlap the other's.
	b := mustClaim(t, storetest.Intercept(s, func(call storetest.Call, do func() error) error {
		if call.Method == "Create" && strings.HasPrefix(call.Target, checkpoints.folder()) {
			return errors.New("no room")
		}
		return do()
	}), request(1))
	for round := range 12 {
		land(t, a, 0, 1+round%2)
		land(t, b, 1, 1+round%3)
	}
	v := view{store: s}
	must(t, v.catchUp(t.Context()))
	var all []entry
	for _, e := range v.tail {
		all = append(all, e.entry)
	}
	for last := v.floor; last > 0; last = all[0].Number - 1 {
		data, err := s.Read(t.Context(), histories.name(last))
		must(t, err)
		var folded history
		must(t, decode("history", data, &folded))
		all = slices.Concat(folded.Entries, all)
	}
	var replayed state
	for _, e := range all {
		must(t, replayed.apply(e))
	}
	if v.floor == 0 || !reflect.DeepEqual(replayed, v.state) {
		t.Errorf("above floor %d, the entries add up to\n%+v\nbut the checkpoint and tail to\n%+v", v.floor, replayed, v.state)
	}
}

func TestStartUpCostsTheSameAfterTenThousandCommits(t *testing.T) {
	cost := func(commits int) (calls, bytes int) {
		s, r := storetest.NewMemory().Store(), request(0)
		r.TailEntries = 32
		land(t, mustClaim(t, s, r), 0, commits)
		mustClaim(t, storetest.Intercept(s, func(call storetest.Call, do func() error) error {
			calls++
			switch call.Method {
			case "Read":
				data, _ := s.Read(t.Context(), call.Target)
				bytes += len(data)
			case "List":
				names, _ := s.List(t.Context(), call.Target)
				bytes += len(strings.Join(names, ""))
			}
			return do()
		}), r)
		return calls, bytes
	}
	fewCalls, fewBytes := cost(100)
	manyCalls, manyBytes := cost(100 + 310*32)
	t.Logf("%d calls and %d bytes after 100 commits; %d and %d after 10,020", fewCalls, fewBytes, manyCalls, manyBytes)
	if manyCalls != fewCalls || manyBytes > fewBytes*11/10 {
		t.Error("start-up grows with the ledger")
	}
}

func TestALargeEntryIsFoldedAtOnce(t *testing.T) {
	w := mustClaim(t, storetest.NewMemory().Store(), request(0))
	commit := staged(t, w, 0)
	commit.Ranges[0].Gap = strings.Repeat("x", tailBytes)
	must(t, w.Commit(t.Context(), commit))
	if len(w.tail) > 0 {
		t.Errorf("start-up would read %d bytes of the last entry", w.tail[len(w.tail)-1].bytes)
	}
}

func TestADamagedLedgerStopsTheSinkAndNothingIsDeleted(t *testing.T) {
	edit := func(name, old, replacement string) func(string) error {
		return func(dir string) error {
			data, err := os.ReadFile(filepath.Join(dir, name))
			return errors.Join(err, os.WriteFile(filepath.Join(dir, name), bytes.Replace(data, []byte(old), []byte(replacement), 1), 0o666))
		}
	}
	remove := func(names ...string) func(string) error {
		return func(dir string) (err error) {
			for _, name := range names {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
			}
			return err
		}
	}
	forge := func(e entry) func(string) error {
		return func(dir string) error {
			data, err := encode(e)
			return errors.Join(err, os.WriteFile(filepath.Join(dir, entries.name(8)), data, 0o666))
		}
	}
	// The ledger has checkpoint 4, and entries 5 to 7.
	for name, test := range map[string]struct {
		harm func(dir string) error
		want string
	}{
		"an entry is not JSON":       {edit(entries.name(6), "{", ""), entries.name(6)},
		"a digit changed":            {edit(entries.name(6), `"offset":5`, `"offset":7`), "checksum"},
		"an entry is newer":          {edit(entries.name(7), `"version":1`, `"version":3`), "upgrade"},
		"a checkpoint is newer":      {edit(checkpoints.name(4), `"version":1,"crc32c":`, `"version":3,"crc32c":"","was":`), "upgrade"},
		"a checkpoint changed":       {edit(checkpoints.name(4), `"offset":3`, `"offset":1`), checkpoints.name(4)},
		"there is a hole":            {remove(entries.name(6), doneMarks.name(6)), entries.name(6)},
		"the last entry is gone":     {remove(entries.name(7)), entries.name(7)},
		"the checkpoint is gone":     {remove(checkpoints.name(4)), "no checkpoint covers it"},
		"only history is left":       {remove(checkpoints.folder(), entries.folder()), "no checkpoint covers it"},
		"an entry breaks the rules":  {forge(entry{Number: 8, Commit: &Commit{Writer: 3}}), "writer 3"},
		"an entry is of no kind":     {forge(entry{Number: 8}), entries.name(8)},
		"an entry has another place": {forge(entry{Number: 2, Claim: &claim{}}), "entry 2"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			s, err := store.OpenLocal(root)
			must(t, err)
			w := mustClaim(t, s, request(0))
			land(t, w, 0, 6)
			staged(t, w, 0)
			must(t, test.harm(filepath.Join(root, store.LedgerFolder)))
			_, err = Claim(t.Context(), storetest.Intercept(s, func(call storetest.Call, do func() error) error {
				if call.Method != "List" && call.Method != "Read" {
					t.Errorf("a damaged ledger led to %v", call)
				}
				return do()
			}), request(0))
			wantPermanent(t, err, test.want)
		})
	}
}

func TestAWriterStopsIfItsLedgerIsTakenAway(t *testing.T) {
	for _, commits := range []int{1, 3} {
		root := t.TempDir()
		s, err := store.OpenLocal(root)
		must(t, err)
		w := mustClaim(t, s, request(0))
		land(t, w, 0, commits)
		commit := staged(t, w, 0)
		must(t, os.RemoveAll(root))
		wantPermanent(t, w.Commit(t.Context(), commit), "missing")
	}
}

// Tables outlive releases: every later one must read these objects.
func TestVersionOneIsReadAndWrittenAsDocumented(t *testing.T) {
	s := storetest.NewMemory().Store()
	for _, name := range []string{checkpoints.name(2), entries.name(3), entries.name(4)} {
		data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
		must(t, err)
		must(t, s.Create(t.Context(), name, data))
	}
	v := view{store: s}
	must(t, v.catchUp(t.Context()))
	p := Partition{Topic: "clicks"}
	want := state{
		Number:         4,
		Owner:          Owner{Cluster: "c1", Group: "clicks.lake"},
		Layout:         Layout{Format: "parquet", By: "day", Zone: "UTC", Fields: []string{"country"}},
		Positions:      map[Partition]Position{p: {TopicID: "t1", Offset: 25, Epoch: 2}},
		Writers:        []liveWriter{{ID: 3, Partitions: []Partition{p}, Token: "D"}},
		Schema:         column.Schema{{Name: "id", Type: column.Type{Kind: column.Int64}}, {Name: "url", Type: column.Type{Kind: column.String}}},
		PartitionTypes: map[string][]string{"country": {"int64", "string"}},
		Periods:        periods{Open: []string{"dt=2026-01-01/"}},
	}
	if !reflect.DeepEqual(v.state, want) {
		t.Errorf("read\n%+v\nwant\n%+v", v.state, want)
	}
	for _, e := range v.tail {
		stored, readErr := s.Read(t.Context(), entries.name(e.Number))
		written, err := encode(e.entry)
		if must(t, errors.Join(readErr, err)); !bytes.Equal(written, stored) {
			t.Errorf("wrote\n%swant\n%s", written, stored)
		}
	}
}

package console

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/internal/table"
)

const lake = "/pipelines/shop/connectors/lake"

func TestATableShowsItsColumnsAndCommitsOnceItExists(t *testing.T) {
	f := newFixture(t, 1)
	if report, list := get[tableReport](f, lake+"/table"), get[commitList](f, lake+"/commits"); report.Exists || len(list.Commits) > 0 {
		t.Errorf("before the sink has run, got %+v and %+v", report, list)
	}
	f.land(`{"id":1,"buyer":{"tags":["a"]}}`)
	f.land(`{"id":2}`, `junk`, `{"id":"three"}`)

	columns := get[tableReport](f, lake+"/table").Columns
	if at := slices.Index(columns, column{Name: "buyer", Type: "struct"}); at < 0 || columns[at+1] != (column{Name: "tags", Type: "list<string>", Depth: 1}) {
		t.Errorf("got the columns %+v", columns)
	}
	list := get[commitList](f, lake+"/commits?limit=1")
	if c := list.Commits[0]; len(list.Commits) != 1 || !list.More || c.Rows != 2 || c.Dead != 1 || c.Rescued != 1 || c.Ranges[0].span != (span{"t", 0, 1, 4}) {
		t.Errorf("got the commits %+v", list)
	}
}

func TestALargeCommitIsListedInPartAndCountedWhole(t *testing.T) {
	const n = maxPerCommit + 10
	c := newCommit(table.Commit{
		Ranges: slices.Repeat([]table.CommittedRange{{Dead: 1}}, n), Files: slices.Repeat([]table.File{{Rows: 2, Bytes: 3}}, n),
	})
	got := []int64{int64(len(c.Ranges)), int64(len(c.Files)), int64(c.RangeCount), int64(c.FileCount), c.Dead, c.Rows, c.Bytes}
	if want := []int64{maxPerCommit, maxPerCommit, n, n, n, 2 * n, 3 * n}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestDeadLettersComeAPageAtATime(t *testing.T) {
	f, long := newFixture(t, 1), strings.Repeat("x", 5000)
	f.land("first", `{"id":1}`, "\xff\x00", long, "last")
	report := get[deadReport](f, lake+"/dead?skip=1&limit=2")
	got := map[string]payload{}
	for _, l := range report.Letters {
		got[l.Origin] = *l.Value
	}
	want := map[string]payload{"t/0@2": {Data: "ff00", Binary: true, Size: 2, Shown: 2}, "t/0@3": {Data: long[:4096], Size: 5000, Shown: 4096}}
	if report.Outstanding != 4 || len(report.Reasons) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v with %+v", report.DeadList, got)
	}
}

func TestAPlanWidensToWholeCommitsAndQuotesItsCommand(t *testing.T) {
	f := newFixture(t, 1)
	f.land(`{"id":0}`)
	f.land(`{"id":1}`, `{"id":2}`)
	before := get[commitList](f, lake+"/commits")

	plan := get[planReport](f, lake+"/replay-plan?from=0:2&restore=true")
	if !slices.Equal(plan.Asked, []span{{"t", 0, 2, 3}}) || !slices.Equal(plan.Ranges, []span{{"t", 0, 1, 3}}) || plan.Rows != 2 {
		t.Errorf("got the plan %+v", plan)
	}
	want := fmt.Sprintf(`logchute replay '%s/it'\''s a shop.yaml' --sink lake --from 0:2 --restore --brokers b:9092`, filepath.Dir(f.pipeline.File))
	if plan.Command != want {
		t.Errorf("got the command %s; want %s", plan.Command, want)
	}
	if command := get[planReport](f, lake+"/replay-plan?from=2h").Command; strings.Contains(command, "--from 2h") {
		t.Errorf("%s would mean another range by the time that it is run", command)
	}
	if after := get[commitList](f, lake+"/commits"); !reflect.DeepEqual(after, before) {
		t.Errorf("planning changed the commits from %+v to %+v", before, after)
	}
}

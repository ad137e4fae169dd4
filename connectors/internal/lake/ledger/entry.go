// Package ledger owns the record of what a table holds: a numbered sequence of
// entries, each of which can be created only once. It decides who may write,
// what has landed, and what may be deleted. docs/guarantees/ledger.md gives the protocol
// and the reasons for it.
//
// It reaches storage only through package store, and never looks inside a data
// file.
package ledger

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/internal/offsets"
	"github.com/logchute/logchute/plugins/sdk"
)

// Number is an entry's place in the ledger, from 1. A writer's id is the number
// of its claim.
type Number int64

// entry is one step of the ledger. Exactly one of its kinds is set.
type entry struct {
	Number Number `json:"number"`
	// Token is random. By it an author that lost the store's reply can tell its
	// own entry from a rival's.
	Token string `json:"token"`
	// Time is for people, and for telling that a partition is idle. What has
	// landed never rests on a clock.
	Time   time.Time `json:"time"`
	Claim  *claim    `json:"claim,omitempty"`
	Commit *Commit   `json:"commit,omitempty"`
	// Replay takes the replay slot, and its number is the replay's id.
	Replay  *struct{} `json:"replay,omitempty"`
	Replace *replace  `json:"replace,omitempty"`
}

// files returns what the entry publishes.
func (e *entry) files() (files []File) {
	switch {
	case e.Commit != nil:
		return e.Commit.Files
	case e.Replace != nil:
		for _, c := range e.Replace.Commits {
			files = append(files, c.Files...)
		}
		for _, c := range e.Replace.Revives {
			files = append(files, c.Files...)
		}
	}
	return files
}

// removes returns the published files that the entry deletes.
func (e *entry) removes() []string {
	if e.Replace == nil {
		return nil
	}
	return e.Replace.Removes
}

// completes returns the periods that the entry marks.
func (e *entry) completes() []string {
	if e.Commit == nil {
		return nil
	}
	return e.Commit.Complete
}

// followsAll reports whether every earlier entry must be finished first. A file
// must be published before it is deleted, or its period marked. And even a replace
// that deletes nothing may stand in for one that has yet to.
func (e *entry) followsAll() bool { return e.Replace != nil || len(e.completes()) > 0 }

// claim starts a writer, and ends every writer that has one of its partitions.
type claim struct {
	// Owner is set by the first claim, and by one that adopts the table.
	Owner *Owner `json:"owner,omitempty"`
	// Layout is set by the first claim.
	Layout     *Layout     `json:"layout,omitempty"`
	Partitions []Partition `json:"partitions"`
	// Start gives partitions that are new to the ledger their first position.
	Start map[Partition]Position `json:"start,omitempty"`
}

// Commit moves partitions on, and names the files that hold their records.
type Commit struct {
	// Writer is set by [Writer.Commit].
	Writer Number `json:"writer"`
	// Schema holds the columns that the commit adds.
	Schema column.Schema `json:"schema,omitempty"`
	// PartitionTypes lists, for each partition column that comes from a field,
	// the types of its values. Folder names do not keep them.
	PartitionTypes map[string][]string `json:"partition_types,omitempty"`
	Ranges         []Range             `json:"ranges"`
	Files          []File              `json:"files,omitempty"`
	// Late counts its rows in periods that were already marked complete.
	Late int64 `json:"late,omitempty"`
	// Complete lists the periods that it marks.
	Complete []string `json:"complete,omitempty"`
	// Rescued counts, for each column, the values that went to _rescued.
	Rescued map[string]int64 `json:"rescued,omitempty"`
}

// Range is the stretch [From, To) of one partition, and what became of its
// records. The counts can add up to less than the offsets span.
type Range struct {
	Partition Partition `json:"partition"`
	From      Position  `json:"from"`
	To        Position  `json:"to"`
	// Gap, when set, says why the range was passed over instead of read.
	Gap        string `json:"gap,omitempty"`
	Landed     int64  `json:"landed,omitempty"`
	Filtered   int64  `json:"filtered,omitempty"`
	Dead       int64  `json:"dead,omitempty"`
	Tombstones int64  `json:"tombstones,omitempty"`
	// DeadAt names the dead records. It says nothing unless it has Dead of them:
	// the first release neither writes it, nor keeps it in history.
	DeadAt offsets.Set `json:"dead_at,omitempty"`
	// EventTime is the latest among its rows, in seconds from 1970 on the wall
	// clock of the table's zone. It is 0 if none had one.
	EventTime int64 `json:"event_time,omitempty"`
}

// Records returns how many records the range held.
func (r Range) Records() int64 { return r.Landed + r.Filtered + r.Dead + r.Tombstones }

// replace swaps the files of whole commits, and adds files to others.
type replace struct {
	Replay  Number      `json:"replay"`
	Commits []Rewritten `json:"commits"`
	// Revives make the entry one of format version 2.
	Revives []Revived `json:"revives,omitempty"`
	// Removes are the files of Commits, and of the commits that are dropped.
	Removes []string `json:"removes,omitempty"`
	// Retype holds declarations that win over the table's columns. Such a replace
	// ends every writer, drops the commits that they made during the replay, and
	// rewinds positions to before those.
	Retype column.Schema          `json:"retype,omitempty"`
	Drops  []Number               `json:"drops,omitempty"`
	Rewind map[Partition]Position `json:"rewind,omitempty"`
	// Reopen is set if periods that were marked during the replay lose rows.
	Reopen *reopen `json:"reopen,omitempty"`
	// Schema and PartitionTypes are as in a commit.
	Schema         column.Schema       `json:"schema,omitempty"`
	PartitionTypes map[string][]string `json:"partition_types,omitempty"`
}

// reopen takes back the marks of periods, which are among the replace's Removes.
type reopen struct {
	Periods []string `json:"periods"`
	// Complete is the latest period that was marked before the replay.
	Complete string `json:"complete,omitempty"`
}

// Rewritten is a commit as it landed again: the same offsets, with new counts
// and files.
type Rewritten struct {
	Number  Number           `json:"number"`
	Ranges  []Range          `json:"ranges"`
	Files   []File           `json:"files,omitempty"`
	Rescued map[string]int64 `json:"rescued,omitempty"`
}

// File is a data file.
type File struct {
	Path   string       `json:"path"`
	Staged store.Handle `json:"staged"`
	Bytes  int64        `json:"bytes"`
	Rows   int64        `json:"rows"`
}

// Owner says whose offsets a table holds.
type Owner struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
}

func (o Owner) String() string { return fmt.Sprintf("group %s of cluster %s", o.Group, o.Cluster) }

// Layout is what every file of a table must have in common for readers to take
// them as one table.
type Layout struct {
	Format string `json:"format"`
	// By and Zone are empty unless the table is partitioned by time.
	By     string   `json:"by,omitempty"`
	Zone   string   `json:"zone,omitempty"`
	Fields []string `json:"fields,omitempty"`
}

func (l Layout) equal(m Layout) bool {
	return l.Format == m.Format && l.By == m.By && l.Zone == m.Zone && slices.Equal(l.Fields, m.Fields)
}

func (l Layout) String() string {
	var keys []string
	if l.By != "" {
		keys = append(keys, "by: "+l.By, "zone: "+l.Zone)
	}
	if len(l.Fields) > 0 {
		keys = append(keys, "fields: ["+strings.Join(l.Fields, ", ")+"]")
	}
	if keys == nil {
		return l.Format + " with no partition"
	}
	return l.Format + " with partition {" + strings.Join(keys, ", ") + "}"
}

// Position is an [sdk.Position] as it is stored.
type Position struct {
	TopicID sdk.TopicID     `json:"topic_id"`
	Offset  sdk.Offset      `json:"offset"`
	Epoch   sdk.LeaderEpoch `json:"epoch"`
}

// Partition is an [sdk.Partition] as it is stored: "topic/index".
type Partition sdk.Partition

func (p Partition) String() string { return sdk.Partition(p).String() }

// MarshalText implements encoding.TextMarshaler.
func (p Partition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Partition) UnmarshalText(text []byte) error {
	topic, digits, _ := strings.Cut(string(text), "/")
	index, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a partition", text)
	}
	*p = Partition{Topic: topic, Index: int32(index)}
	return nil
}

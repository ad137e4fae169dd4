package console

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/logchute/logchute/internal/table"
)

// maxPerCommit bounds the ranges and the files that are listed of one commit.
const maxPerCommit = 50

// commitList has the newest first.
type commitList struct {
	Commits []commit `json:"commits"`
	More    bool     `json:"more"`
}

// commit's totals cover all its ranges and files, listed or not.
type commit struct {
	Number     int64           `json:"number"`
	Time       time.Time       `json:"time"`
	Rewritten  bool            `json:"rewritten"`
	Ranges     []committedSpan `json:"ranges"`
	RangeCount int             `json:"range_count"`
	Files      []table.File    `json:"files"`
	FileCount  int             `json:"file_count"`
	Rows       int64           `json:"rows"`
	Bytes      int64           `json:"bytes"`
	Dead       int64           `json:"dead"`
	// Rescued counts values, of which a row may have several.
	Rescued int64 `json:"rescued"`
}

type committedSpan struct {
	span
	Gap string `json:"gap,omitempty"`
}

func (c Config) commits(ctx context.Context, r *http.Request) (any, error) {
	limit, err := pageSize(r)
	if err != nil {
		return nil, err
	}
	_, keeper, err := c.findTable(r)
	if err != nil {
		return nil, err
	}
	latest, err := keeper.Commits(ctx, limit+1)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	list := commitList{Commits: []commit{}, More: len(latest) > limit}
	for _, made := range latest[:min(len(latest), limit)] {
		list.Commits = append(list.Commits, newCommit(made))
	}
	return list, nil
}

func newCommit(made table.Commit) commit {
	c := commit{
		Number: made.Number, Time: made.Time, Rewritten: made.Rewritten,
		Ranges: []committedSpan{}, RangeCount: len(made.Ranges), Files: []table.File{}, FileCount: len(made.Files),
	}
	for _, r := range made.Ranges {
		if c.Dead += r.Dead; len(c.Ranges) < maxPerCommit {
			c.Ranges = append(c.Ranges, committedSpan{span{r.Topic, r.Partition, r.From, r.To}, r.Gap})
		}
	}
	for _, file := range made.Files {
		if c.Rows, c.Bytes = c.Rows+file.Rows, c.Bytes+file.Bytes; len(c.Files) < maxPerCommit {
			c.Files = append(c.Files, file)
		}
	}
	for _, values := range made.Rescued {
		c.Rescued += values
	}
	return c
}

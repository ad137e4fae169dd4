package sql

import (
	"context"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math"
	"time"

	"github.com/logchute/logchute/connectors/internal/database"
)

// longRun is how many rows it is worth another query not to fetch again.
const longRun = 100

// poll is one pass over the rows above the floor.
type poll struct {
	// now is the database's clock at its start, and top how far the rows went.
	now int64
	top cursor
	// horizon is how far the floor may rise: all rows up to it had committed by now.
	horizon cursor
	// from is how far it has got.
	from cursor
	page *page
}

// page is one query of a poll.
type page struct {
	rows
	// room is how many more rows its limit allows.
	room int64
	last cursor
	// covers is how far the poll has got if the page ends short of its limit.
	covers cursor
}

func (r *reader) beginPoll(ctx context.Context) error {
	p, err := r.survey(ctx)
	if err != nil {
		return err
	}
	if !p.top.after(r.at.Floor) {
		r.endPoll()
		return nil
	}
	if r.query, err = r.describe(ctx, r.conn); err != nil {
		return passing(err)
	}
	if r.query.hashed {
		r.at.reshape(r.query.shape())
	}
	r.findHorizon(p)
	p.from, r.poll = r.at.Floor, p
	return nil
}

// survey returns a poll with its now and its top.
func (r *reader) survey(ctx context.Context) (*poll, error) {
	row, err := r.queryRow(ctx, r.query.surveySQL())
	if err != nil {
		return nil, passing(err)
	}
	p := &poll{top: r.at.Floor}
	if p.now, err = parseTime(row[0]); err != nil {
		return nil, fmt.Errorf("read the database's clock: %w", err)
	}
	if row[1] != nil {
		if p.top, err = r.query.endOf(row[1]); err != nil {
			return nil, err
		}
	}
	if r.at.Floor.after(p.top) {
		r.sayOnce(slog.LevelWarn, "the newest row is older than rows that have been read; if the numbering has started again, rename the source, or its new rows are missed")
	}
	return p, nil
}

// findHorizon works out which rows can no longer be joined by a late one.
func (r *reader) findHorizon(p *poll) {
	lookBack := r.LookBack.Microseconds()
	p.horizon = r.at.Floor
	if r.query.time != "" {
		// The writers' clock has reached the top, whatever its zone.
		p.horizon = later(p.horizon, endOfTime(p.top.Time-lookBack))
	}
	if lookBack == 0 {
		p.horizon = p.top
	}
	if m := r.at.Mark; m != nil && p.now-m.Time >= lookBack {
		p.horizon = later(p.horizon, m.Top)
	}
	if r.once && r.end == nil {
		r.end = new(p.top)
	}
	if r.once && p.top.after(*r.end) {
		p.top = *r.end
	}
	if p.horizon.after(p.top) {
		p.horizon = p.top
	}
}

// step takes one row, or moves on to the next page.
func (r *reader) step(ctx context.Context, batch *database.Batch) error {
	p := r.poll
	if p.page == nil {
		return r.openPage(ctx)
	}
	if row := p.page.next(); row != nil {
		return r.take(batch, row)
	}
	done := p.page
	p.page = nil
	if err := done.close(); err != nil {
		return passing(err)
	}
	if done.room > 0 {
		p.from = later(p.from, done.covers)
	}
	if !p.top.after(p.from) {
		r.settle()
		r.endPoll()
	}
	return nil
}

func (r *reader) openPage(ctx context.Context) error {
	p := r.poll
	to, covers, err := r.pageEnd(ctx)
	if err != nil {
		return err
	}
	next := &page{room: int64(r.pageRows), covers: covers}
	if p.from.Nth != math.MaxInt64 {
		next.room += p.from.Nth
	}
	if next.rows, err = r.conn.query(ctx, r.query.pageSQL(p.from, to, next.room)); err != nil {
		return passing(err)
	}
	p.page = next
	return nil
}

// pageEnd returns how far the next page is to go, and how far that will take the poll.
func (r *reader) pageEnd(ctx context.Context) (to, covers cursor, err error) {
	p := r.poll
	if r.query.time == "" {
		for _, run := range r.at.runs {
			if run.last.after(p.from) && run.last.ID-run.first.ID >= longRun && p.top.after(run.first) {
				return run.first, run.last, nil
			}
		}
		return p.top, p.top, nil
	}
	// An index may well cover only the timestamp. Given just a limit, the server
	// would then sort all of a backlog again for each page.
	row, err := r.queryRow(ctx, r.query.aheadSQL(p.from, p.top, r.pageRows/2))
	if row == nil || err != nil {
		return p.top, p.top, passing(err)
	}
	to, err = r.query.endOf(row[0])
	return to, to, err
}

// take makes a record of a row, unless it has been read.
func (r *reader) take(batch *database.Batch, row [][]byte) error {
	p := r.poll
	c, err := r.place(row)
	if err != nil || !c.after(p.from) {
		return err
	}
	if c.after(p.horizon) {
		r.at.raise(p.horizon)
	}
	digest := r.write(batch, row)
	read := r.at.has(c, digest)
	if !read && c.after(p.horizon) && !r.at.fits(c, digest, r.maxRuns) && !r.trustClock(c) {
		batch.Discard()
		return r.waitForRoom()
	}
	if read {
		batch.Discard()
	} else if err := batch.Add(0, func() string { return r.locate(row) }); err != nil {
		return err
	}
	if p.from = c; !c.after(p.horizon) {
		r.at.raise(c)
	} else if !read {
		r.at.remember(c, digest)
	}
	return nil
}

// place returns the cursor of the page's next row.
func (r *reader) place(row [][]byte) (cursor, error) {
	page := r.poll.page
	c, err := r.query.cursorOf(row)
	if c.Nth = 1; c.Time == page.last.Time && c.ID == page.last.ID {
		c.Nth += page.last.Nth
	}
	if c.Nth > 1 && !r.query.hashed {
		r.sayOnce(slog.LevelWarn, "rows share a value of the increasing column, so one of them can be read in another's place; use a unique column")
	}
	page.last = c
	page.room--
	return c, err
}

// write leaves a row pending in the batch. If the row could be updated again within
// its timestamp's precision and keep its cursor, it returns a digest of it.
func (r *reader) write(batch *database.Batch, row [][]byte) (digest uint64) {
	batch.ObjStart()
	for i := range r.query.columns {
		r.query.columns[i].WriteField(&batch.Writer, row[i])
	}
	batch.ObjEnd()
	if r.query.time == "" || r.query.hashed {
		return 0
	}
	hash := fnv.New64a()
	hash.Write(batch.Pending())
	return hash.Sum64() | 1
}

func (r *reader) locate(row [][]byte) string {
	if r.query.hashed {
		return fmt.Sprintf("a row whose %s is %s", r.Timestamp, row[len(row)-2])
	}
	return fmt.Sprintf("the row whose %s is %s", r.Increasing, row[len(row)-1])
}

// trustClock moves the horizon past a row that is old by the database's clock, and
// reports whether it did. It is the last resort before waiting, since the writers'
// clock may be another.
func (r *reader) trustClock(c cursor) bool {
	p, age := r.poll, r.LookBack
	if r.query.zoneless {
		age += westmost
	}
	old := endOfTime(min(p.now-age.Microseconds(), p.top.Time))
	if r.query.time == "" || c.after(old) {
		return false
	}
	p.horizon = old
	return true
}

// waitForRoom ends a poll that can remember no more rows. It reads on once the mark
// has taken the floor past them, and so never has to forget one too soon.
func (r *reader) waitForRoom() error {
	r.sayOnce(slog.LevelInfo, "there are more recent rows than a position can remember, so the rest wait until look_back has passed")
	p := r.poll
	r.settle()
	r.poll = nil
	r.pause = min(time.Duration(r.at.Mark.Time-p.now)*time.Microsecond, 0) + r.LookBack
	return passing(p.page.close())
}

// settle raises the floor of a poll that has passed its horizon, and marks its top
// unless an earlier mark is still waiting.
func (r *reader) settle() {
	p := r.poll
	r.at.raise(p.horizon)
	if m := r.at.Mark; m != nil && m.Top.after(r.at.Floor) && p.now-m.Time < r.LookBack.Microseconds() {
		return
	}
	if r.at.Mark = nil; p.top.after(r.at.Floor) {
		r.at.Mark = &mark{Top: p.top, Time: p.now}
	}
}

func (r *reader) endPoll() { r.poll, r.pause, r.ended = nil, r.Every, r.once }

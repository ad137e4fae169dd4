package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// rotator writes numbered lines to app.log and rotates it. It sets each file's time
// itself, since a test outruns the file system's clock.
type rotator struct {
	*follower
	clock   time.Time
	written []string
	// taken is how many of written have been checked.
	taken int
}

func newRotator(t testing.TB, pattern string) *rotator {
	r := &rotator{follower: follow(t, "app.log", ""), clock: time.Unix(1_700_000_000, 0)}
	r.touch("app.log")
	r.with(options{"paths": []string{pattern}})
	return r
}

func (r *rotator) at(name string) string { return filepath.Join(r.dir, name) }

func (r *rotator) touch(name string) {
	r.clock = r.clock.Add(10 * time.Millisecond)
	must(r.t, os.Chtimes(r.at(name), r.clock, r.clock))
}

func (r *rotator) emitTo(name string, n int) {
	records, content := numbered(len(r.written), n)
	r.written = append(r.written, records...)
	appendFile(r.t, r.at(name), content)
	r.touch(name)
}

func (r *rotator) emit(n int) { r.emitTo("app.log", n) }

func (r *rotator) move(from, to string) {
	if err := os.Rename(r.at(from), r.at(to)); !errors.Is(err, os.ErrNotExist) {
		must(r.t, err)
	}
}

// copy compresses if the new name says so.
func (r *rotator) copy(from, to string) {
	data, err := os.ReadFile(r.at(from))
	must(r.t, err)
	content := string(data)
	if strings.HasSuffix(to, ".gz") {
		content = gzipped(content)
	}
	writeFile(r.t, r.at(to), content)
	r.touch(to)
}

func (r *rotator) compress(name string) {
	r.copy(name, name+".gz")
	must(r.t, os.Remove(r.at(name)))
}

func (r *rotator) truncate() {
	r.write("")
	r.touch("app.log")
}

// expectRest checks that all that was written since the last check is read, once
// and in order.
func (r *rotator) expectRest() {
	r.t.Helper()
	r.expect(r.written[r.taken:]...)
	r.taken = len(r.written)
	r.expect()
}

func TestRotationLosesAndRepeatsNothing(t *testing.T) {
	for name, rotate := range map[string]func(*rotator){
		"rename":               func(r *rotator) { r.move("app.log", "app.log.1") },
		"rename to any name":   func(r *rotator) { r.move("app.log", "old.txt") },
		"rename and compress":  func(r *rotator) { r.move("app.log", "app.log-20260131"); r.compress("app.log-20260131") },
		"copy and truncate":    func(r *rotator) { r.copy("app.log", "app.log.1"); r.truncate() },
		"copy to any name":     func(r *rotator) { r.copy("app.log", "before.log"); r.truncate() },
		"compress to any name": func(r *rotator) { r.copy("app.log", "app-1.log.gz"); r.truncate() },
	} {
		for _, pattern := range []string{"app.log", "*"} {
			for _, stopped := range []bool{false, true} {
				t.Run(fmt.Sprint(name, " ", pattern, " stopped=", stopped), func(t *testing.T) {
					r := newRotator(t, pattern)
					r.emit(60)
					r.expectRest()
					r.emit(40)
					rotate(r)
					r.emit(120)
					if stopped {
						r.with(nil)
					}
					got, err := r.read()
					if slices.Sort(got); err != nil || !slices.Equal(got, r.written[60:]) {
						t.Fatalf("read %d records and %v, want the last 160", len(got), err)
					}
					r.with(nil).expect()
					if log := r.log.String(); strings.Contains(log, "WARN") {
						t.Error(log)
					}
				})
			}
		}
	}
}

func TestSeveralRotationsWhileStoppedAreReadInOrderAndOlderFilesAreNot(t *testing.T) {
	for _, names := range [][2]string{{"app.log.2", "app.log.1"}, {"app-2026-01-01.log", "app-2026-01-02.log"}} {
		r := newRotator(t, "app.log")
		writeFile(t, r.at("app.log.7"), "{\"from\":\"last week\"}\n")
		r.touch("app.log.7")
		r.emit(5)
		r.expectRest()
		for _, name := range names {
			r.emit(5)
			r.move("app.log", name)
		}
		r.compress(names[0])
		must(t, os.Chtimes(r.at(names[0]+".gz"), time.Time{}, r.clock.Add(-25*time.Millisecond)))
		r.emit(5)
		r.with(nil)
		r.expectRest()
	}
}

func TestAFileFirstSeenEmptyIsFollowedThroughARotationWhileStopped(t *testing.T) {
	r := newRotator(t, "app.log")
	r.expectRest()
	r.emit(3)
	r.move("app.log", "app.log.1")
	r.emit(3)
	r.with(nil)
	r.expectRest()
}

func TestAWriterThatKeepsTheOldFileIsFollowedThereAndItsLastLineTaken(t *testing.T) {
	r := newRotator(t, "app.log")
	r.emit(3)
	r.expectRest()
	r.move("app.log", "app.log.1")
	r.truncate()
	r.expectRest()
	r.emitTo("app.log.1", 3)
	r.expectRest()
	appendFile(t, r.at("app.log.1"), "{}")
	r.touch("app.log.1")
	r.expect()
	r.ahead = 2 * quietTime
	r.expect("{}")
}

func TestACopyIsNotReadWhileItsOriginalAwaitsTruncation(t *testing.T) {
	for _, name := range []string{"app.log.1", "before.log"} {
		r := newRotator(t, "*")
		r.emit(50)
		r.expectRest()
		r.copy("app.log", name)
		r.expectRest()
		r.truncate()
		r.emit(1)
		r.expectRest()
	}
}

func TestLinesWrittenBetweenCopyAndTruncationDoNotMakeTheCopyNew(t *testing.T) {
	r := newRotator(t, "app.log*")
	r.emit(50)
	r.copy("app.log", "app.log.1")
	r.emit(1)
	r.expectRest()
	r.truncate()
	r.emit(1)
	r.with(nil)
	r.expectRest()
}

func TestARotationBetweenListingAndOpeningMixesNothingUp(t *testing.T) {
	for _, before := range []int{0, 3} {
		r := newRotator(t, "app.log")
		if before > 0 {
			r.emit(before)
			r.expectRest()
		}
		r.emit(3)
		splits := splitsOf(t, r.source)
		r.move("app.log", "app.log.1")
		r.emit(3)
		got, err := r.readSplits(splits)
		more, moreErr := r.read()
		if got = slices.Sorted(slices.Values(append(got, more...))); err != nil || moreErr != nil || !slices.Equal(got, r.written[before:]) {
			t.Errorf("read %.20q, and %v and %v", got, err, moreErr)
		}
	}
}

func TestFilesThatOnlyHaveTheSameRecordsAreEachRead(t *testing.T) {
	r := newRotator(t, "*.log")
	save := func(name, content string) {
		writeFile(t, r.at(name), content)
		r.touch(name)
	}
	save("day-1.log", "{}\n")
	save("day-2.log", "{}\n")
	r.expect("{}", "{}")
	must(t, os.Remove(r.at("day-1.log")))
	save("day-3.log", "{}\n")
	r.expect()
	r.ahead = copyTime
	r.expect("{}")
	save("day-4.log", "{}\n")
	r.with(nil).expect("{}")

	r.move("day-4.log", "renamed.log")
	r.expect()

	for _, content := range []string{"{\"up\":1}\n", "{\"up\":0}\n", "{\"up\":1}\n"} {
		save("app.log", content)
		r.with(nil).expect(strings.TrimSpace(content))
	}
	r.move("app.log", "app.log.1")
	save("app.log", "{\"up\":1}\n")
	r.with(nil).expect(`{"up":1}`)
}

func TestAFileThatPathsNoLongerMatchIsLeftAlone(t *testing.T) {
	r := newRotator(t, "app.log")
	r.emit(3)
	r.expectRest()
	r.emit(3)
	r.move("app.log", "app.log.1")
	r.with(options{"paths": []string{"other.log"}}).expect()
}

func TestACSVKeepsItsColumnsThroughARotation(t *testing.T) {
	f := follow(t, "a.csv", "n,code\n1,007\n")
	f.expect(`{"n":1,"code":"007"}`)
	f.append("2,8\n")
	must(t, os.Rename(f.path, f.path+".1"))
	f.write("code;n\n009;3\n")
	f.with(nil).expect(`{"n":2,"code":"8"}`, `{"code":"009","n":3}`)
}

// The steps of logrotate, in each of its modes, are interleaved with writes, reads
// and restarts.
func TestAnyInterleavingOfRotationGivesEveryLineOnce(t *testing.T) {
	rapid.Check(t, func(choose *rapid.T) {
		r := newRotator(t, rapid.SampledFrom([]string{"app.log", "app.log*"}).Draw(choose, "paths"))
		copies, compresses := rapid.Bool().Draw(choose, "copytruncate"), rapid.Bool().Draw(choose, "compress")
		got, err := r.read()
		pause := func() {
			switch rapid.IntRange(0, 3).Draw(choose, "pause") {
			case 0:
				r.with(nil)
			case 1:
				more, moreErr := r.read()
				got, err = append(got, more...), errors.Join(err, moreErr)
			}
		}
		for round := range rapid.IntRange(1, 4).Draw(choose, "rotations") {
			for range 2 {
				r.emit(rapid.SampledFrom([]int{1, 2, 50}).Draw(choose, "lines"))
				pause()
			}
			for n := round; n > 0; n-- {
				r.move(fmt.Sprint("app.log.", n), fmt.Sprint("app.log.", n+1))
				r.move(fmt.Sprint("app.log.", n, ".gz"), fmt.Sprint("app.log.", n+1, ".gz"))
				pause()
			}
			if copies {
				r.copy("app.log", "app.log.1")
			} else {
				r.move("app.log", "app.log.1")
			}
			pause()
			r.truncate()
			if pause(); compresses {
				r.copy("app.log.1", "app.log.1.gz")
				pause()
				must(t, os.Remove(r.at("app.log.1")))
			}
		}
		more, moreErr := r.read()
		if got = slices.Sorted(slices.Values(append(got, more...))); errors.Join(err, moreErr) != nil || !slices.Equal(got, r.written) {
			choose.Fatalf("read %d records of %d, and %v", len(got), len(r.written), errors.Join(err, moreErr))
		}
	})
}

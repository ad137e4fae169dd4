package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/logchute/logchute/connect"
)

const (
	eraseLine      = "\r\x1b[K"
	redrawInterval = 100 * time.Millisecond
)

// progressBar keeps a line of progress at the foot of a terminal. Logs are
// written through it, so that they appear above that line.
type progressBar struct {
	out *os.File

	mu   sync.Mutex
	line string
}

func newProgressBar(out *os.File) *progressBar { return &progressBar{out: out} }

func (b *progressBar) Write(log []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.line == "" {
		return b.out.Write(log)
	}
	_, err := fmt.Fprintf(b.out, "%s%s%s", eraseLine, log, b.line)
	return len(log), err
}

func (b *progressBar) show(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if line != b.line {
		b.line = line
		fmt.Fprint(b.out, eraseLine+line)
	}
}

func (b *progressBar) visible() bool {
	return term.IsTerminal(int(b.out.Fd())) && os.Getenv("TERM") != "dumb"
}

func (b *progressBar) width() int {
	if width, _, err := term.GetSize(int(b.out.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// counter returns a function that draws how many offsets have been read, from
// its first call on. Off a terminal it is nil.
func (b *progressBar) counter() func(read, total int64) {
	if !b.visible() {
		return nil
	}
	var drawn time.Time
	return func(read, total int64) {
		if read == total || time.Since(drawn) >= redrawInterval {
			drawn = time.Now()
			b.show(barLine(float64(read)/float64(total), grouped(read)+" of "+count(total, "offset")+" read", b.width()))
		}
	}
}

// follow returns when the run or ctx ends. Off a terminal it draws nothing.
func (b *progressBar) follow(ctx context.Context, runtime *connect.Runtime) {
	var redraw <-chan time.Time
	if b.visible() {
		redraw = time.Tick(redrawInterval)
	}
	defer b.show("")
	for began := time.Now(); ; {
		select {
		case <-redraw:
			b.show(progressLine(runtime.Status(), time.Since(began), b.width()))
		case <-runtime.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func progressLine(status connect.Status, elapsed time.Duration, width int) string {
	var progress, size, sourced, read, lag, landed int64
	for _, source := range status.Sources {
		progress, size, sourced = progress+source.Progress, size+source.Size, sourced+source.Read
	}
	for _, sink := range status.Sinks {
		read, lag, landed = read+sink.Read, lag+sink.Lag, landed+sink.Landed
	}
	if len(status.Sinks) == 0 {
		read = sourced
	}
	// Sinks have taken a share of what is in the log, which is a share of what
	// the sources hold.
	done := float64(read) / float64(max(read+lag, 1))
	if size > 0 {
		done *= float64(progress) / float64(size)
	}
	rate := int64(float64(read) / elapsed.Seconds())
	return barLine(done, fmt.Sprintf("%s read  %s/s  %s landed", grouped(read), grouped(rate), grouped(landed)), width)
}

// barLine fits in width, since a line that wraps cannot be redrawn.
func barLine(done float64, text string, width int) string {
	const cells = 24
	filled := int(done * cells)
	line := []rune(fmt.Sprintf("%s%s %3.0f%%  %s", strings.Repeat("█", filled), strings.Repeat("░", cells-filled), done*100, text))
	return string(line[:min(len(line), width-1)])
}

package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

type page struct {
	// path is relative to the clone.
	path   string
	blocks []block
	// prose is the page's lines, with those of blocks left empty.
	prose []string
}

type block struct {
	page       string
	line       int
	lang, text string
	// note and detail come from a comment on the line before: <!-- note: detail -->.
	note, detail string
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

var (
	fence   = regexp.MustCompile("^( *)(```+|~~~+)(.*)")
	comment = regexp.MustCompile(`^ *<!-- *([^:]*?)(?:: *(.*?))? *-->$`)
)

func parsePage(path, text string) (p page, err error) {
	p = page{path: path, prose: strings.Split(text, "\n")}
	var open *block
	var indent, marker string
	for i, line := range p.prose {
		match := fence.FindStringSubmatch(line)
		switch {
		case open == nil && match == nil:
			continue
		case open == nil:
			open, indent, marker = &block{page: path, line: i + 1, lang: match[3]}, match[1], match[2]
			if note := comment.FindStringSubmatch(p.prose[max(i-1, 0)]); note != nil {
				open.note, open.detail = note[1], note[2]
			}
		case strings.TrimSpace(line) == marker:
			p.blocks, open = append(p.blocks, *open), nil
		default:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		}
		p.prose[i] = ""
	}
	if open != nil {
		return p, fmt.Errorf("%s: the block never ends", open)
	}
	for i := 1; i < len(p.prose); i++ {
		if p.prose[i-1] == "" && strings.HasPrefix(p.prose[i], "    ") {
			return p, fmt.Errorf("%s:%d: an indented block has no language; fence it", path, i+1)
		}
	}
	return p, nil
}

// pages returns every Markdown file of the clone.
func pages(t *testing.T) (all []page) {
	check(t, fs.WalkDir(os.DirFS(clone), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "out" || path == "dist"):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}
		p, err := parsePage(path, readFile(t, path))
		if err != nil {
			t.Error(err)
		}
		all = append(all, p)
		return nil
	}))
	if len(all) < 20 {
		t.Fatalf("found only %d pages", len(all))
	}
	return all
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(clone, path))
	check(t, err)
	return string(text)
}

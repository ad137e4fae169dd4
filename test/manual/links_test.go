package manual

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	codeSpan   = regexp.MustCompile("`[^`]+`")
	heading    = regexp.MustCompile(`^#+ (.*)`)
	notInSlugs = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns the names that GitHub gives a page's headings.
func (p page) anchors() map[string]bool {
	names, seen := map[string]bool{}, map[string]int{}
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(link.ReplaceAllString(line, "")); match != nil {
			slug := strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			names[slug], names[fmt.Sprintf("%s-%d", slug, seen[slug])] = true, seen[slug] > 0
			seen[slug]++
		}
	}
	return names
}

// links calls visit for each link within the clone, with its target's path there.
func (p page) links(visit func(line int, target, anchor string)) {
	for i, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			switch target, anchor, _ := strings.Cut(match[1], "#"); {
			case target == "":
				visit(i+1, p.path, anchor)
			case !strings.Contains(target, "://"):
				visit(i+1, path.Join(path.Dir(p.path), target), anchor)
			}
		}
	}
}

func TestLinksResolve(t *testing.T) {
	all, anchors := pages(t), map[string]map[string]bool{}
	for _, p := range all {
		anchors[p.path] = p.anchors()
	}
	for _, p := range all {
		p.links(func(line int, target, anchor string) {
			if _, err := os.Stat(filepath.Join(clone, target)); err != nil {
				t.Errorf("%s:%d: there is no %s", p.path, line, target)
			} else if anchor != "" && !anchors[target][anchor] {
				t.Errorf("%s:%d: %s has no heading #%s", p.path, line, target, anchor)
			}
		})
	}
}

func TestTheContentsListEveryPage(t *testing.T) {
	const contents = "README.md"
	all, listed := pages(t), map[string]bool{contents: true}
	for _, p := range all {
		if p.path == contents {
			p.links(func(_ int, target, _ string) { listed[target] = true })
		}
	}
	for _, p := range all {
		if strings.HasPrefix(p.path, "docs/") && !listed[p.path] {
			t.Errorf("%s does not list %s", contents, p.path)
		}
	}
}

package kafka

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table of APIs in docs/compatibility.md")

func TestTheDocsListEveryAPI(t *testing.T) {
	const page = "../../../docs/compatibility.md"
	const head = "| Key | API | Versions | Largest request |\n|---|---|---|---|\n"

	var table strings.Builder
	table.WriteString(head)
	apis := decoder().apis
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		a := apis[key]
		versions, size := fmt.Sprint(a.minVersion), fmt.Sprint(a.maxBytes>>10, " KiB")
		if a.maxVersion > a.minVersion {
			versions += fmt.Sprint("–", a.maxVersion)
		}
		if a.handler == nil {
			size = "`socket.request.max.bytes`"
		} else if a.maxBytes >= 1<<20 {
			size = fmt.Sprint(a.maxBytes>>20, " MiB")
		}
		fmt.Fprintf(&table, "| %d | %s | %s | %s |\n", key, key.Name(), versions, size)
	}

	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	written := regexp.MustCompile(regexp.QuoteMeta(head) + `(\|.*\n)*`).FindString(string(text))
	switch {
	case written == "":
		t.Fatalf("docs/compatibility.md has no table that starts:\n%s", head)
	case written == table.String():
	case *update:
		if err := os.WriteFile(page, []byte(strings.Replace(string(text), written, table.String(), 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Fatal("the table of APIs in docs/compatibility.md is stale; run: go test ./broker/internal/kafka -run Docs -update")
	}
}

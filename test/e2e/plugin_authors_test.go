//go:build integration

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// author is someone who writes plugins, in a folder outside the clone.
type author struct {
	t   *testing.T
	dir string
	env []string
}

func newAuthor(t *testing.T) author {
	clone, err := filepath.Abs("../..")
	check(t, err)
	return author{t, t.TempDir(), append(os.Environ(), "CLONE="+clone, "LOGCHUTE="+binary, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))}
}

func (a author) in(t *testing.T, dir string) author {
	return author{t, filepath.Join(a.dir, dir), a.env}
}

// types runs shell commands that must succeed, and print a match of each pattern.
func (a author) types(commands string, patterns ...string) {
	a.t.Helper()
	cmd := exec.CommandContext(a.t.Context(), "sh", "-ec", commands)
	cmd.Dir, cmd.Env = a.dir, a.env
	output, err := cmd.CombinedOutput()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(output) {
			err = errors.Join(err, fmt.Errorf("it printed nothing like %s", pattern))
		}
	}
	if err != nil {
		a.t.Fatalf("%s: %v\n%s", commands, err, output)
	}
}

// follows does what a scaffold's README says.
func (a author) follows() {
	a.t.Helper()
	readme, err := os.ReadFile(filepath.Join(a.dir, "README.md"))
	check(a.t, err)
	_, commands, _ := strings.Cut(string(readme), "```sh\n")
	commands, _, _ = strings.Cut(commands, "```")
	a.types(commands, ` passed, 0 failed`, `read 3, landed 3,`)
	a.types(`echo '{"id": 4}' >> records.jsonl; logchute run pipeline.yaml --once`, `read 1, landed 1,`)
}

// copyExample copies an example, and gives it the clone that its paths expect.
func (a author) copyExample(name string) author {
	a.types(`mkdir -p clone/examples/plugins/` + name + `; cd clone
		for path in go.mod go.sum internal plugins examples/orders.jsonl; do ln -s "$CLONE/$path" $path; done
		tar -C "$CLONE/examples/plugins/` + name + `" --exclude plugins --exclude out --exclude .logchute --exclude .venv -cf - . |
			tar -C examples/plugins/` + name + ` -xf -`)
	return a.in(a.t, "clone/examples/plugins/"+name)
}

func TestPluginScaffoldsInGoBuildPassAndRun(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	for _, kind := range []string{"source", "sink"} {
		a.types(fmt.Sprintf(`logchute plugin new my-%s --kind %[1]s --sdk "$CLONE"; test -z "$(gofmt -l .)"`, kind))
		a.in(t, "my-"+kind).follows()
	}
}

func TestPluginExampleSQLiteLandsOnceAndReplays(t *testing.T) {
	t.Parallel()
	a := newAuthor(t).copyExample("sqlite")
	const rows = `python3 -c 'import sqlite3; print(*sqlite3.connect("out/shop.db").execute("SELECT count(*), count(DISTINCT value) FROM orders"))'`
	a.types(`make test`, `12 passed, 0 failed`)
	a.types(`logchute run pipeline.yaml --once; `+rows, `landed 300,`, `\(300, 300\)`)
	a.types(`logchute group delete shop.db; logchute run pipeline.yaml --once; `+rows, `landed 0,`, `\(300, 300\)`)
	// Beside the 300 records, each transaction has left a marker in each partition that it wrote.
	a.types(`logchute replay pipeline.yaml --from earliest --yes; `+rows, `moves back by 30\d offsets. What it landed from them is removed`, `\(0, 0\)`)
	a.types(`logchute run pipeline.yaml --once; `+rows, `landed 300,`, `\(300, 300\)`)
}

// The plugins here share the environment that the first one's make installs.
func TestPluginsInPython(t *testing.T) {
	t.Parallel()
	top := newAuthor(t)
	top.types(`logchute plugin new my-sink --kind sink --lang python --sdk "$CLONE"; make -C my-sink`)
	top.env = append(top.env, "VENV="+filepath.Join(top.dir, "my-sink/.venv"))
	const shareVenv = `ln -s "$VENV" .venv; touch .venv/installed`

	t.Run("the scaffolds build, pass and run", func(t *testing.T) {
		top.in(t, "my-sink").follows()
		top.in(t, ".").types(`logchute plugin new my-source --kind source --lang python --sdk "$CLONE"; cd my-source; ` + shareVenv)
		top.in(t, "my-source").follows()
	})
	t.Run("the REST example pages and resumes", func(t *testing.T) {
		a := top.in(t, ".").copyExample("rest")
		a.types(shareVenv+"; make test", `10 passed, 0 failed`)
		api := exec.CommandContext(t.Context(), "python3", "mock_api.py", "0", "tickets.txt")
		api.Dir = a.dir
		stdout, err := api.StdoutPipe()
		check(t, errors.Join(err, api.Start()))
		t.Cleanup(func() { _ = api.Wait() }) // The test's end has killed it.
		url, err := bufio.NewReader(stdout).ReadString('\n')
		check(t, err)
		a.env = append(a.env, "TICKETS_URL="+strings.TrimSpace(url))
		a.types(`logchute run pipeline.yaml --once`, `read 5, landed 5,`)
		a.types(`echo more >> tickets.txt; logchute run pipeline.yaml --once`, `read 1, landed 1,`)
		a.types(`! TICKETS_TOKEN=wrong logchute run pipeline.yaml --once`, `the API answered 401; check url and token`)
	})
	t.Run("the SDK carries all of the protocol", func(t *testing.T) {
		a := top.in(t, ".")
		a.types(`for name in ledger oddities; do "$VENV/bin/python" -m logchute.pack "$CLONE/plugins/python/tests/$name" plugins/logchute-$name; done`)
		a.types(`logchute plugin test plugins/logchute-ledger --fixture "$CLONE/plugins/python/tests/ledger/conformance.yaml"`, `12 passed, 0 failed`)
		withSplits := func(splits string) author {
			check(t, os.WriteFile(filepath.Join(a.dir, "p.yaml"), []byte(`name: p
sources: [{name: in, type: oddities, topic: t, limits: {}, splits: `+splits+`}]
sinks: [{name: out, type: ledger, topics: [t], path: a.db}]`), 0o600))
			return a
		}
		withSplits(`[" ", a, " "]`).types(`! logchute validate p.yaml`, `p.yaml:2:69: splits: it is blank\np.yaml:2:77: splits: it is blank`)
		withSplits(`[records]`).types(`logchute run p.yaml --once; logchute consume p.in.dead --once
			python3 -c 'import sqlite3; [print(*row) for row in sqlite3.connect("a.db").execute("SELECT record FROM rows")]'`,
			`text=printed`, `msg="90.0 True" source=p.in plugin=oddities`, `acknowledged end`, `(?m)^2$`,
			regexp.QuoteMeta(`Record(value=b'1', key=b'', headers=[('a', None), ('b', b'c')], timestamp_ms=1700000000123, offset=0)`),
			`Record\(value=b'3', key=None, headers=\(\), timestamp_ms=\d{13}, offset=1\)`)
		withSplits(`[too large, permanent, bug]`).types(`! logchute run p.yaml --once --retry-for 1ms`,
			`item 7 is a record of 5242880 bytes, and topic t takes`, `(?m)^(.*p.in: )?the account is closed`, `gave up after 1ms: KeyError: 'name' \(main.py line \d+\)`)
	})
}

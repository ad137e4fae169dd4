package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// copyShipped copies the shipped pipelines and their sample data into the project.
func (p *project) copyShipped() {
	for _, folder := range []string{"pipelines", "examples"} {
		shipped, err := filepath.Glob("../../" + folder + "/[a-z]*.*") // Not a .logchute that `make demo` left.
		check(p.t, err)
		check(p.t, os.Mkdir(p.path(folder), 0o750))
		for _, path := range shipped {
			data, err := os.ReadFile(path)
			check(p.t, err)
			check(p.t, os.WriteFile(filepath.Join(p.dir, folder, filepath.Base(path)), data, 0o600))
		}
	}
}

func TestEveryShippedPipelineLands(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.copyShipped()
	tests := map[string]func(path string) (landed, want int64){
		"quickstart.yaml": func(path string) (int64, int64) {
			return p.start("run", path, "--once", "--json").summary().Sinks[0].Landed, 300
		},
		"kafka-to-parquet.yaml": func(path string) (int64, int64) {
			run := p.start("run", path, "--json")
			run.await(`msg=running`)
			produce(t, dial(t, run.brokerAddress()), "events", 0, 40)
			run.signal(syscall.SIGTERM)
			return run.summary().Sinks[0].Landed + p.start("run", path, "--once", "--json").summary().Sinks[0].Landed, 40
		},
	}
	paths, err := filepath.Glob(p.path("pipelines/*.yaml"))
	if check(t, err); len(paths) < len(tests) {
		t.Fatalf("found only the pipelines %q", paths)
	}
	for _, path := range paths {
		p.succeed("validate", path)
		name := filepath.Base(path)
		if test, ok := tests[name]; ok {
			if landed, want := test(path); landed != want {
				t.Errorf("%s landed %d records; want %d", name, landed, want)
			}
		} else if !runByAnotherTest(t, name) {
			t.Errorf("no test runs pipelines/%s", name)
		}
	}
}

// runByAnotherTest reports whether some test names a pipeline by its path, in quotes.
func runByAnotherTest(t *testing.T, name string) bool {
	tests, err := filepath.Glob("*_test.go")
	check(t, err)
	for _, path := range tests {
		source, err := os.ReadFile(path)
		check(t, err)
		if strings.Contains(string(source), `"pipelines/`+name+`"`) {
			return true
		}
	}
	return false
}

package spec

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestEveryKeyReachesThePipeline(t *testing.T) {
	config := func(values string) sdk.Config { return sdk.Config{Dir: "/project", Values: json.RawMessage(values)} }
	want := &Pipeline{
		Name: "clicks",
		File: "p.yaml",
		Topics: map[string]Topic{
			"clicks": {Partitions: 6, Replicas: 3, Config: map[string]string{"retention.ms": "604800000"}},
			"audit":  {Config: map[string]string{"retention.ms": "-1", "max.message.bytes": "8388608"}},
			"plain":  {},
		},
		Sources: []Source{{
			Name: "web", Type: "file", Topic: "clicks", Key: sdk.FieldPath{"user", "a.b"}, Local: true, Delivery: DefaultSourceDelivery,
			Connector: fakeSource{config: config(`{"paths":["logs/Zürich.jsonl"]}`)},
		}},
		Sinks: []Sink{{
			Name: "lake", Type: "table", Topics: []string{"clicks", "audit"}, Tasks: 2,
			Start:    Start{Time: time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)},
			SkipGaps: true, Delivery: sdk.AtLeastOnce, FlushEvery: 2 * time.Second, FlushSize: 1 << 20,
			Connector: fakeSink{config(`{"block":1024,"codec":"snappy","columns":{"a.b":"double"},"metadata":true,` +
				`"partition":{"fields":["country"],"lateness":1000000000,"time":"at"},"path":"out"}`), "/project/out"},
		}},
	}
	got := mustLoad(t, everyKey)
	want.Sources[0].Digest, want.Sinks[0].Digest = got.Sources[0].Digest, got.Sinks[0].Digest
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAbsentAndEmptyKeysGetTheirDefaults(t *testing.T) {
	for _, text := range []string{withSink(), withSink("flush: {}"), withSink("flush:", "tasks: ~", "codec: null", "partition:") + "sources:\n"} {
		p := mustLoad(t, text)
		want := Sink{
			Name: "s", Type: "table", Topics: []string{"t"}, Tasks: 1, Delivery: sdk.AtLeastOnce,
			FlushEvery: time.Minute, FlushSize: 128 << 20, Connector: p.Sinks[0].Connector, Digest: p.Sinks[0].Digest,
		}
		if !reflect.DeepEqual(p.Sinks[0], want) || sinkValues(p, 0) != `{"codec":"snappy","path":"out"}` {
			t.Errorf("%s\ngave %+v with %s", text, p.Sinks[0], sinkValues(p, 0))
		}
	}
}

func TestStartIsAWordOrATime(t *testing.T) {
	nine := Start{Time: time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)}
	for text, want := range map[string]Start{
		"earliest":                  {},
		"latest":                    {Latest: true},
		"2026-01-31T09:00:00Z":      nine,
		"2026-01-31 09:00:00+00:00": nine,
		"2026-01-31T14:30:00+0530":  nine,
	} {
		if got := mustLoad(t, withSink("start: "+text)).Sinks[0].Start; got != want {
			t.Errorf("start: %s gave %+v", text, got)
		}
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	p := mustLoad(t, "name: 007\nsinks: [{name: 1e3, type: table, topics: [no, 1.10, 0x1F, 2026-01-01], path: true, tasks: 010}]")
	s := p.Sinks[0]
	if p.Name != "007" || s.Name != "1e3" || strings.Join(s.Topics, " ") != "no 1.10 0x1F 2026-01-01" || s.Tasks != 10 ||
		sinkValues(p, 0) != `{"codec":"snappy","path":"true"}` {
		t.Errorf("got %+v", p)
	}
}

func TestVariablesExpandInsideValues(t *testing.T) {
	for typed, want := range map[string]string{
		"a${N}b${N}":      "a3b3",
		"${N:-9}":         "3",
		"${UNSET:-a:-b}":  "a:-b",
		"${EMPTY:-x}":     "x",
		"a${EMPTY}":       "a",
		"a${UNSET:-}":     "a",
		"$${N} $N $$ {N}": "${N} $N $$ {N}",
		"'${N}'":          "3",
		"${YAML}":         "x\nmetadata: true # ${N}",
	} {
		p := mustLoad(t, withSink("tasks: ${N}", "columns:", "  ${N}: "+typed))
		encoded, _ := json.Marshal(want)
		if got := sinkValues(p, 0); got != `{"codec":"snappy","columns":{"${N}":`+string(encoded)+`},"path":"out"}` || p.Sinks[0].Tasks != 3 {
			t.Errorf("%s gave %s and %d tasks", typed, got, p.Sinks[0].Tasks)
		}
	}
}

func TestOwnKeysBeatMergedOnesAndEarlierMergesBeatLater(t *testing.T) {
	p := mustLoad(t, `name: p
sinks:
  - &a {name: a, type: table, topics: &topics [t, u], path: a, tasks: 2}
  - &b {name: b, type: table, topics: *topics, path: b, tasks: 3, codec: zstd}
  - {name: c, <<: [*a, *b], path: c}
`)
	if c := p.Sinks[2]; c.Name != "c" || c.Tasks != 2 || len(p.Sinks[1].Topics) != 2 || sinkValues(p, 2) != `{"codec":"zstd","path":"c"}` {
		t.Errorf("got %+v with %s", c, sinkValues(p, 2))
	}
}

func TestHowAFileWasSavedMakesNoDifference(t *testing.T) {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
	}
	const wrong = "nme: p\nsinks: [{name: é, tasks: x}]\n"
	_, wantErr := loadText(wrong)
	for name, save := range map[string]func(string) string{
		"BOM":               func(text string) string { return "\uFEFF" + text },
		"CRLF":              func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"CR":                func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"closing ---":       func(text string) string { return text + "---\n" },
		"UTF-16LE":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE, no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE, no mark": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustLoad(t, save(everyKey)); !reflect.DeepEqual(got, mustLoad(t, everyKey)) {
				t.Errorf("got %+v", got)
			}
			if _, err := loadText(save(wrong)); !reflect.DeepEqual(err, wantErr) {
				t.Errorf("got\n%v\nwant\n%v", err, wantErr)
			}
		})
	}
}

func TestLoadUsesTheFilesFolderAndTheEnvironment(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("LOGCHUTE_TEST_TASKS", "4")
	if _, err := Load("p.yaml", testConnectors()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := os.WriteFile("p.yaml", []byte(withSink("tasks: ${LOGCHUTE_TEST_TASKS}")), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Load("p.yaml", testConnectors())
	if err != nil {
		t.Fatal(err)
	}
	out, _ := filepath.Abs("out")
	if s := p.Sinks[0]; p.File != "p.yaml" || s.Tasks != 4 || s.Connector.(fakeSink).location != out {
		t.Errorf("got %+v", p)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(everyKey)
	for _, test := range mistakeTests() {
		if len(test.text) < 4096 {
			f.Add(test.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := loadText(text)
		if err == nil {
			checkPromises(t, p)
			return
		}
		mistakes, _ := errors.AsType[Errors](err)
		if p != nil || len(mistakes) == 0 {
			t.Fatalf("got %+v with %#v", p, err)
		}
		for _, m := range mistakes {
			leaks := strings.Contains(m.Message, "s3cr3t") && !strings.Contains(text, "cr3")
			if m.Line < 1 || m.Column < 1 || m.Message == "" || strings.Contains(m.Message, "\n") || leaks {
				t.Errorf("got %#v", m)
			}
		}
	})
}

func checkPromises(t *testing.T, p *Pipeline) {
	t.Helper()
	if !nameSyntax.MatchString(p.Name) || len(p.Sources)+len(p.Sinks) == 0 {
		t.Errorf("accepted %+v", p)
	}
	for _, s := range p.Sources {
		if !nameSyntax.MatchString(s.Name) || !topicSyntax.MatchString(s.Topic) || s.Connector == nil {
			t.Errorf("accepted %+v", s)
		}
	}
	for _, s := range p.Sinks {
		if !nameSyntax.MatchString(s.Name) || len(s.Topics) == 0 || s.Tasks < 1 || s.FlushEvery <= 0 || s.FlushSize <= 0 || s.Connector == nil {
			t.Errorf("accepted %+v", s)
		}
	}
}

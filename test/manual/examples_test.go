package manual

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryExampleIsRight(t *testing.T) {
	t.Parallel()
	commands := readCommands(t)
	for _, p := range pages(t) {
		t.Run(p.path, func(t *testing.T) {
			t.Parallel()
			for _, b := range p.blocks {
				if err := commands.checkBlock(t, b); err != nil {
					t.Errorf("%s: %v", b, err)
				}
			}
			for i, line := range p.prose {
				for _, span := range codeSpan.FindAllString(line, -1) {
					if err := commands.checkSynopses(strings.Trim(span, "`")); err != nil {
						t.Errorf("%s:%d: %v", p.path, i+1, err)
					}
				}
			}
		})
	}
}

// The checks must be able to fail.
func TestWrongExamplesAreCaught(t *testing.T) {
	t.Parallel()
	commands := readCommands(t)
	for example, want := range map[string]string{
		"```\nplain":       "no way to check",
		"```go\nx := 1":    "no way to check",
		"```json\n{\"a\":": "EOF",
		"```yaml\nsinks: [{name: a, type: parquet, topic: t}]": `did you mean "topics"`,
		"```yaml\ncompression: lzma":                           "not a choice",
		"```yaml\n- filter: a ==":                              "filter",
		"```sh\necho 'open":                                    "matching",
		"```sh\nlogchute topics list":                          "no command",
		"```sh\nlogchute topic lst":                            "no command",
		"```sh\nA=b bin/logchute run \\\n  a.yaml --onec":      "no flag --onec",
		"```sh\necho | logchute produce # TOPIC":               "arguments",
		"```sh\nlogchute run a.yaml --memory lots > log":       "not a size",
		"```sh\nmake tset":                                     "no target",
		"```sh\ngo test ./test/manual -run TestNoSuchThing":    "no test",
		"```sh\nexamples/cluster/begin":                        "no such file",
		"```console\n$ logchute verify":                        "arguments",
		"```text\nlogchute run FILE [--twice]":                 "no flag --twice",
		"<!-- from: go.mod -->\n```go\nmodule other":           "does not have",
		"<!-- rnu -->\n```sh\ntrue":                            "means nothing",
	} {
		p, err := parsePage("docs/wrong.md", example+"\n```\n")
		check(t, err)
		if err := commands.checkBlock(t, p.blocks[0]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v; want an error with %q", example, err, want)
		}
	}
}

// checkBlock checks what it can without running anything that has an effect.
func (c *command) checkBlock(t *testing.T, b block) error {
	shell := b.lang == "sh" || b.lang == "console"
	switch {
	case b.note == "from":
		return checkExcerpt(b)
	case b.note == "edit" && b.lang == "diff", b.note == "output" && b.lang == "text":
		return nil // The page's session checks it.
	case b.note != "" && b.note != "file" && (b.note != "run" || !shell):
		return fmt.Errorf("the comment %q means nothing before this block", b.note)
	}
	switch b.lang {
	case "yaml":
		return checkPipeline(t, b.text)
	case "json", "jsonl":
		return checkJSON(b.text)
	case "sh", "console":
		script, _ := b.split()
		return c.checkScript(b, script)
	case "text":
		if strings.HasPrefix(b.text, "$ ") {
			return errors.New("a block with prompts is of the language console")
		}
		return c.checkSynopses(b.text)
	case "sql", "python":
		return nil // test/readers/test_manual.py runs every one.
	}
	return fmt.Errorf("there is no way to check a block of the language %q; name the tested file that has it, in <!-- from: PATH -->", b.lang)
}

func checkJSON(text string) error {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		if err := decoder.Decode(new(any)); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// checkExcerpt finds a block's lines in a file, in order. It may leave some out.
func checkExcerpt(b block) error {
	source, err := os.ReadFile(filepath.Join(clone, b.detail))
	if err != nil {
		return err
	}
	rest := tidyLines(string(source))
	for _, line := range tidyLines(b.text) {
		at := slices.Index(rest, line)
		if at < 0 {
			return fmt.Errorf("%s does not have this line here: %s", b.detail, line)
		}
		rest = rest[at+1:]
	}
	return nil
}

// tidyLines returns the lines that are not blank, with one space between words.
func tidyLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

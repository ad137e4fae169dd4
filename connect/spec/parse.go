package spec

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/logchute/logchute/internal/units"
)

const maxFileBytes = 1 << 20

// parse returns the file's one document, or nil after reporting why it cannot.
func parse(data []byte, mistakes *report) *node {
	if len(data) > maxFileBytes {
		mistakes.add(place{}, "the file is larger than %s, the most for a pipeline file", units.FormatSize(maxFileBytes))
		return nil
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(toUTF8(data)))
	lines := strings.Split(text, "\n")
	if !checkCharacters(lines, mistakes) {
		return nil
	}
	documents, err := parseDocuments(text)
	switch {
	case err != nil:
		at, problem := explainSyntax(err, lines)
		mistakes.add(at, "%s", problem)
		return nil
	case len(documents) == 0:
		mistakes.add(place{}, "the file is empty; a pipeline needs a name, and sources or sinks")
		return nil
	case len(documents) > 1:
		mistakes.add(placeOf(documents[1]), "a second YAML document starts here; give each pipeline a file of its own")
	}
	return resolve(documents[0].Content[0], mistakes)
}

// toUTF8 drops a byte order mark and converts UTF-16. Without a mark, UTF-16
// shows in the first character, which in a pipeline file is ASCII.
func toUTF8(data []byte) []byte {
	var order unicode.Endianness
	switch {
	case len(data) < 2:
		return data
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		order = unicode.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		order = unicode.BigEndian
	default:
		return bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	// The decoder never fails: it replaces what is malformed with U+FFFD.
	data, _ = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
	return data
}

// strayNoBreakSpace matches a no-break space, as web pages leave them, where YAML
// needs a real one: in the indentation, or after a dash or a key.
var strayNoBreakSpace = regexp.MustCompile(`^([ -]*(?:[\w.]+: *)?)\x{A0}`)

// checkCharacters finds the first character that cannot be meant. The YAML parser
// would give no line for it, or the wrong one.
func checkCharacters(lines []string, mistakes *report) bool {
	for i, line := range lines {
		if match := strayNoBreakSpace.FindStringSubmatch(line); match != nil {
			mistakes.add(place{i + 1, len(match[1]) + 1}, "this is a no-break space, which YAML does not take for a space; type it again")
			return false
		}
		for j, r := range []rune(line) {
			if r == utf8.RuneError || r < ' ' && r != '\t' || 0x7F <= r && r < 0xA0 {
				mistakes.add(place{i + 1, j + 1}, "this is not UTF-8 text; save the file as UTF-8, with no control characters")
				return false
			}
		}
	}
	return true
}

// parseDocuments leaves out empty documents, such as the one after a closing ---.
func parseDocuments(text string) ([]*yaml.Node, error) {
	loader, err := yaml.NewLoader(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	for {
		document := new(yaml.Node)
		switch err := loader.Load(document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case len(document.Content) > 0 && !isNull(document.Content[0]):
			documents = append(documents, document)
		}
	}
}

// punctuationValue matches a line whose value starts with what no plain text may.
var punctuationValue = regexp.MustCompile(`^[ -]*\w+: +([,%@\x60]|[-?:] *$|\[[^\]]*\][^\s,\]}])`)

// explainSyntax puts the parser's complaint in terms of what was typed, where
// the line shows one of the usual slips.
func explainSyntax(err error, lines []string) (place, string) {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return place{}, "this is not valid YAML: " + err.Error()
	}
	at := place{failure.Mark.Line, failure.Mark.Column}
	var line string
	if 1 <= at.line && at.line <= len(lines) {
		line = lines[at.line-1]
	}
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]
	switch {
	case strings.Contains(indent, "\t"):
		return place{at.line, strings.Index(indent, "\t") + 1}, "this line is indented with a tab; YAML takes only spaces"
	case strings.HasPrefix(line, "```"):
		return at, "this is a Markdown code fence, not YAML; remove it"
	case strings.Contains(failure.Message, "unknown anchor"), strings.Contains(failure.ContextMsg, "alias"):
		// The parser's own words would show the value, which may be a secret.
		return at, `this alias has no anchor; put a value that starts with * in quotes, like "*.jsonl"`
	case strings.Contains(failure.ContextMsg, "flow") && strings.Contains(line, "${"):
		return at, `inside [ ] or { }, a value with a variable needs quotes, like ["${NAME}"]`
	case strings.Contains(failure.Message, "unknown escape character"):
		return at, `between double quotes a backslash starts an escape; use single quotes, like '^\d+'`
	case punctuationValue.MatchString(line):
		return at, `YAML has a meaning of its own for this character; put the value in quotes, like ","`
	case strings.Contains(failure.Message, "mapping values are not allowed"):
		return at, "a key cannot start here; line it up with the keys beside it, or put a value that holds a colon in quotes"
	}
	problem := "this is not valid YAML: " + failure.Message
	if start := failure.ContextMark.Line; start > 0 && start != at.line {
		problem += " (" + failure.ContextMsg + " from line " + strconv.Itoa(start) + ")"
	}
	return at, problem
}

package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/logchute/logchute/internal/suggest"
)

// Error is one mistake in a pipeline file.
type Error struct {
	// File is the path that was given to [Load].
	File string
	// Line and Column count from 1, and Column counts characters.
	Line, Column int
	// Message is one line. It shows no secret, and no text that came from a
	// variable.
	Message string
}

// Error returns the mistake as "file:line:column: message".
func (e Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Errors is every mistake in a pipeline file, in file order.
type Errors []Error

// Error returns the mistakes, one a line.
func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, mistake := range e {
		lines[i] = mistake.Error()
	}
	return strings.Join(lines, "\n")
}

// place is where something starts in the file.
type place struct{ line, column int }

// report collects the mistakes of one file.
type report struct {
	file     string
	mistakes Errors
}

func (r *report) add(at place, format string, args ...any) {
	message := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")
	r.mistakes = append(r.mistakes, Error{r.file, max(at.line, 1), max(at.column, 1), message})
}

func (r *report) err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	slices.SortFunc(r.mistakes, func(a, b Error) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	// A mistake under an anchor is found again through each alias.
	return slices.Compact(r.mistakes)
}

// advise names the choice nearest to word or, if none is near, all of them.
func advise(word string, choices []string) string {
	if nearest, ok := suggest.Nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	switch last := len(choices) - 1; last {
	case -1:
		return "there is none to choose from"
	case 0:
		return "use " + choices[0]
	default:
		return "use " + strings.Join(choices[:last], ", ") + " or " + choices[last]
	}
}

// quote shows text from the file, cut to a length that suits a message.
func quote(text string) string {
	const most = 60
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return strconv.Quote(text)
}

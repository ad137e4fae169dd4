package file

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A zone must mean the same on a host that has no zone files.

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/plugins/sdk"
)

func optionSpecs() []sdk.Option {
	return []sdk.Option{
		{Name: "paths", Type: sdk.String, List: true, Required: true, Doc: "The files to read, as paths or as globs in which ** crosses folders."},
		{
			Name: "format", Type: sdk.String, Doc: "The format of every file. By default each file's extension and start decide.",
			Choices: []string{format.JSONLines, format.JSON, format.CSV, format.TSV, format.Lines, format.Parquet},
		},
		{Name: "encoding", Type: sdk.String, Doc: "The encoding of text that is not Unicode, such as windows-1251 or shift_jis."},
		{Name: "delimiter", Type: sdk.String, Doc: "CSV: the character between cells, or tab. By default it is found among , ; | and tab."},
		{Name: "header_line", Type: sdk.Int, Doc: "CSV: the line that has the header. By default it is the first that is no title."},
		{Name: "columns", Type: sdk.String, List: true, Doc: "CSV: the names of the columns. The file then has no header, unless header_line is set."},
		{Name: "keep_names", Type: sdk.Bool, Doc: "CSV: keep the letter case and inner spaces of the header's names."},
		{Name: "types", Type: sdk.Map, Doc: "The types of columns, or of the pattern's groups: string, integer, number, boolean, date or timestamp."},
		{Name: "nulls", Type: sdk.String, List: true, Doc: "What stands for no value in any column, besides an empty cell."},
		{Name: "decimal", Type: sdk.String, Choices: []string{".", ","}, Doc: "The decimal sign. By default the file's numbers show it."},
		{
			Name: "date_order", Type: sdk.String, Doc: "How to read a date such as 01/02/03. By default the file's dates show it.",
			Choices: []string{string(format.DMY), string(format.MDY), string(format.YMD)},
		},
		{Name: "zone", Type: sdk.String, Doc: "The zone of times that name none, such as UTC or Europe/Berlin. By default they stay without one."},
		{Name: "pattern", Type: sdk.String, Doc: "Lines: a regular expression whose named groups become fields."},
		{Name: "multiline", Type: sdk.String, Doc: "Lines: a regular expression that matches the first line of each record. Other lines join the one before."},
	}
}

// given is the options as the pipeline file has them.
type given struct {
	Paths      []string               `json:"paths"`
	Format     string                 `json:"format"`
	Encoding   string                 `json:"encoding"`
	Delimiter  string                 `json:"delimiter"`
	HeaderLine *int64                 `json:"header_line"`
	Columns    []string               `json:"columns"`
	KeepNames  bool                   `json:"keep_names"`
	Types      map[string]format.Type `json:"types"`
	Nulls      []string               `json:"nulls"`
	Decimal    string                 `json:"decimal"`
	DateOrder  format.Order           `json:"date_order"`
	Zone       string                 `json:"zone"`
	Pattern    string                 `json:"pattern"`
	Multiline  string                 `json:"multiline"`

	mistakes []error
}

// check blames the option at path for err, unless that is nil.
func (g *given) check(err error, path ...string) {
	if err != nil {
		g.mistakes = append(g.mistakes, &sdk.OptionError{Path: path, Err: err})
	}
}

func parseOptions(config sdk.Config) (patterns []string, o format.Options, err error) {
	var g given
	if err := config.Decode(&g); err != nil {
		return nil, o, err
	}
	for i, pattern := range g.Paths {
		g.check(checkPattern(pattern), "paths", strconv.Itoa(i))
		patterns = append(patterns, path.Clean(pattern))
	}
	o = format.Options{Format: g.Format, Columns: g.Columns, KeepNames: g.KeepNames, Types: g.Types, Nulls: g.Nulls, DateOrder: g.DateOrder}
	o.Encoding, err = parseEncoding(g.Encoding)
	g.check(err, "encoding")
	if g.Decimal != "" {
		o.Decimal = g.Decimal[0]
	}
	if g.Zone != "" {
		if o.Zone, err = time.LoadLocation(g.Zone); err != nil {
			g.check(fmt.Errorf("%q is not a time zone; write it like UTC or Europe/Berlin", g.Zone), "zone")
		}
	}
	g.parseTable(&o)
	o.Pattern, o.Multiline = g.compile("pattern", g.Pattern), g.compile("multiline", g.Multiline)
	if o.Pattern != nil && strings.Join(o.Pattern.SubexpNames(), "") == "" {
		g.check(errors.New(`it has no named group, so it would make no field; write one like (?<level>\w+)`), "pattern")
	}
	for _, name := range slices.Sorted(maps.Keys(g.Types)) {
		g.check(checkType(g.Types[name]), "types", name)
		if g.Format == format.Lines && (o.Pattern == nil || o.Pattern.SubexpIndex(name) < 0) {
			g.check(errors.New("the pattern has no group of this name"), "types", name)
		}
	}
	g.checkRelevance()
	return patterns, o, errors.Join(g.mistakes...)
}

func (g *given) parseTable(o *format.Options) {
	switch {
	case g.Delimiter == "":
	case strings.EqualFold(g.Delimiter, "tab"), g.Delimiter == `\t`:
		o.Delimiter = '\t'
	case len(g.Delimiter) == 1 && format.IsDelimiter(g.Delimiter[0]):
		o.Delimiter = g.Delimiter[0]
	default:
		g.check(fmt.Errorf(`%q cannot be a delimiter; give tab, or one ASCII character that is no letter, digit or quote, like ";"`, g.Delimiter), "delimiter")
	}
	if g.HeaderLine != nil {
		if o.HeaderLine = *g.HeaderLine; o.HeaderLine < 1 {
			g.check(errors.New("lines count from 1; for a file with no header, set columns instead"), "header_line")
		}
	}
	for option, list := range map[string][]string{"columns": g.Columns, "nulls": g.Nulls} {
		if len(list) == 1 && strings.Contains(list[0], ",") {
			g.check(fmt.Errorf("%q is one value; write several as a list, like [a, b]", list[0]), option)
		}
	}
	for i, name := range g.Columns {
		if name == "" || slices.ContainsFunc(g.Columns[:i], func(other string) bool { return strings.EqualFold(name, other) }) {
			g.check(fmt.Errorf("%q is empty or repeated; give each column a name of its own", name), "columns", strconv.Itoa(i))
		}
	}
}

func (g *given) compile(option, expression string) *regexp.Regexp {
	if expression == "" {
		return nil
	}
	compiled, err := regexp.Compile(strings.TrimSuffix(expression, "\n")) // A YAML block ends with one.
	g.check(err, option)
	return compiled
}

// checkRelevance refuses an option that the format would pass over in silence.
func (g *given) checkRelevance() {
	table := g.Format == "" || g.Format == format.CSV || g.Format == format.TSV
	lines := g.Format == "" || g.Format == format.Lines
	for _, option := range []struct {
		name         string
		set, applies bool
	}{
		{"encoding", g.Encoding != "", g.Format != format.Parquet},
		{"delimiter", g.Delimiter != "", table},
		{"header_line", g.HeaderLine != nil, table},
		{"columns", g.Columns != nil, table},
		{"keep_names", g.KeepNames, table},
		{"types", g.Types != nil, table || lines},
		{"nulls", g.Nulls != nil, table || lines},
		{"decimal", g.Decimal != "", table || lines},
		{"date_order", g.DateOrder != "", table || lines},
		{"zone", g.Zone != "", table || lines || g.Format == format.Parquet},
		{"pattern", g.Pattern != "", lines},
		{"multiline", g.Multiline != "", lines},
	} {
		if option.set && !option.applies {
			g.check(fmt.Errorf("it has no meaning for format %s; remove it", g.Format), option.name)
		}
	}
}

func checkType(kind format.Type) error {
	if !slices.Contains([]format.Type{format.String, format.Integer, format.Number, format.Boolean, format.Date, format.Timestamp}, kind) {
		return fmt.Errorf("%q is not a type; use string, integer, number, boolean, date or timestamp", kind)
	}
	return nil
}

func parseEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	if found, err := htmlindex.Get(name); err == nil {
		switch canonical, _ := htmlindex.Name(found); canonical {
		case "utf-16le", "utf-16be":
			return nil, nil // A file's first bytes show these.
		case "iso-2022-jp", "replacement": // Their bytes may look like delimiters and quotes.
		default:
			return found, nil
		}
	}
	return nil, fmt.Errorf("%q is no encoding that can be read; write it like windows-1252, iso-8859-2, macintosh, shift_jis or gbk", name)
}

// checkPattern refuses what could never match the files that were meant.
func checkPattern(pattern string) error {
	switch base := path.Base(pattern); {
	case strings.Contains(pattern, "://"):
		return fmt.Errorf("%q is a URL, and this source reads only local files", pattern)
	case strings.HasPrefix(pattern, "~/"):
		return fmt.Errorf("%q starts with ~, which only a shell expands; write ${HOME}", pattern)
	case strings.HasSuffix(pattern, "/"), base == ".", base == "..":
		return fmt.Errorf("%q is a folder; name the files in it, like logs/*.jsonl", pattern)
	case !doublestar.ValidatePattern(pattern):
		return fmt.Errorf(`%q is not a glob; close each [ and {, or put \ before it`, pattern)
	}
	return nil
}

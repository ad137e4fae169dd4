// Package file is the source that reads local JSON Lines files, and follows
// them as they grow.
//
// Each file is a split, and each line a record. The source does not parse the
// records: a sink sets aside those that are not JSON. It only looks at how a file
// starts, to refuse one that is not JSON Lines at all.
//
// Of Logchute the package imports only plugins/sdk.
package file

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `file` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "file",
			Summary: "Reads local JSON Lines files, and follows them as they grow.",
			Options: []sdk.Option{
				{
					Name: "paths", Type: sdk.String, List: true, Required: true,
					Doc: "The files to read, as paths or as globs in which ** crosses folders.",
				},
				{
					Name: "format", Type: sdk.String, Choices: []string{"jsonl"},
					Doc: "The format of every file. By default each file's extension decides.",
				},
			},
		},
		Local: true,
		New:   newSource,
	}
}

type source struct {
	config   sdk.Config
	patterns []string
	// format is empty when extensions decide.
	format  string
	buffers bufferPool
	// batchBytes is how much a reader takes from a file at once.
	batchBytes int64
}

func newSource(config sdk.Config) (sdk.Source, error) {
	var options struct {
		Paths  []string `json:"paths"`
		Format string   `json:"format"`
	}
	if err := config.Decode(&options); err != nil {
		return nil, err
	}
	s := &source{config: config, format: options.Format, buffers: newBufferPool(), batchBytes: 1 << 20}
	var mistakes []error
	for i, pattern := range options.Paths {
		if err := checkPattern(pattern); err != nil {
			mistakes = append(mistakes, &sdk.OptionError{Path: []string{"paths", strconv.Itoa(i)}, Err: err})
		}
		s.patterns = append(s.patterns, path.Clean(pattern))
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return s, nil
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

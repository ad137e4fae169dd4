package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/serve"
)

// linesPlugin is a sink for the scripts, which find it on their PATH. With its
// option drop it is wrong on purpose.
func linesPlugin() {
	options := []sdk.Option{
		{Name: "path", Type: sdk.String, Required: true, Doc: "The file to append to."},
		{Name: "drop", Type: sdk.String, Doc: "Loses the records that hold this."},
	}
	if name := os.Getenv("EXTRA_OPTION"); name != "" {
		options = append(options, sdk.Option{Name: name, Type: sdk.String})
	}
	serve.Sink(sdk.SinkConnector{
		Spec: sdk.Spec{Name: "lines", Summary: "Appends records to a file.", Options: options},
		New: func(config sdk.Config) (sdk.Sink, error) {
			var s linesSink
			if err := config.Decode(&s); err != nil || strings.HasSuffix(s.Path, "/") {
				return nil, &sdk.OptionError{Path: []string{"path"}, Err: errors.New("it is a folder")}
			}
			s.Path = config.Path(s.Path)
			return s, nil
		},
	})
}

type linesSink struct {
	Path, Drop string
	lines      []string
}

func (s linesSink) Open(_ context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	task.Log.Info("opened", "greeting", os.Getenv("GREETING"))
	return &s, nil
}

func (s *linesSink) Write(_ context.Context, batch sdk.SinkBatch) (result sdk.WriteResult, _ error) {
	for i, record := range batch.Records {
		if value := string(record.Value); !strings.HasPrefix(value, "{") {
			result.Rejected = append(result.Rejected, sdk.Rejection{Index: i, Reason: "it is no object"})
		} else if s.Drop == "" || !strings.Contains(value, s.Drop) {
			s.lines = append(s.lines, value+"\n")
		}
	}
	return result, nil
}

func (s *linesSink) Commit(context.Context) (result sdk.CommitResult, _ error) {
	file, err := os.OpenFile(s.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return result, err
	}
	_, err = fmt.Fprint(file, strings.Join(s.lines, ""))
	result.Landed, s.lines = int64(len(s.lines)), nil
	return result, errors.Join(err, file.Close())
}

func (s *linesSink) Close() error { return nil }

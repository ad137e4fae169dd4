package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// longestLine bounds what a plugin that never ends a line can make the host hold.
	longestLine = 64 << 10
	// Hiding anything shorter would shred messages. Not every variable is a secret,
	// so the bar is higher for those.
	shortestSecret, shortestVariable = 4, 8
)

// output takes what one connector's processes print into the host's log, without
// the secrets that they were given.
type output struct {
	name string

	mu      sync.Mutex
	log     *slog.Logger
	secrets []string // longest first
	last    string
}

func newOutput(cfg Config) *output {
	o := &output{name: strings.TrimPrefix(filepath.Base(cfg.Path), Prefix)}
	o.sendTo(cfg.Log)
	o.hide(slices.DeleteFunc(slices.Collect(maps.Values(cfg.Env)), func(value string) bool { return len(value) < shortestVariable }))
	return o
}

func (o *output) sendTo(log *slog.Logger) {
	if log != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.log = log.With("plugin", o.name)
	}
}

func (o *output) logger() *slog.Logger {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log
}

// line logs a JSON object that has a level and a msg as the entry that it is,
// and anything else as a warning.
func (o *output) line(line string) {
	var fields map[string]any
	var level slog.Level
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	_ = decoder.Decode(&fields) // Other text leaves it empty.
	message, isEntry := fields["msg"].(string)
	if name, _ := fields["level"].(string); !isEntry || level.UnmarshalText([]byte(name)) != nil {
		if line = strings.TrimSpace(o.redact(line)); line != "" {
			o.noteWords(line)
			o.logger().Warn("the plugin printed", "text", line)
		}
		return
	}
	if message = o.redact(message); level >= slog.LevelError {
		o.noteWords(message)
	}
	var attrs []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != "time" && key != "level" && key != "msg" {
			attrs = append(attrs, key, o.redact(fmt.Sprint(fields[key])))
		}
	}
	o.logger().Log(context.Background(), level, message, attrs...)
}

// noteWords keeps the line most likely to explain a crash. That is the last,
// except that Go prints its stacks after the cause.
func (o *output) noteWords(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !strings.HasPrefix(o.last, "panic: ") && !strings.HasPrefix(o.last, "fatal error: ") {
		o.last = fmt.Sprintf("%.300s", line)
	}
}

func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last
}

func (o *output) forgetLastWords() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last = ""
}

func (o *output) hide(secrets []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.secrets = append(o.secrets, secrets...)
	slices.SortFunc(o.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func (o *output) redact(text string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, secret := range o.secrets {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	return text
}

func (o *output) redactError(err error) error { return redactedError{o.redact(err.Error()), err} }

type redactedError struct {
	message string
	cause   error
}

func (e redactedError) Error() string { return e.message }
func (e redactedError) Unwrap() error { return e.cause }

// secrets returns the text of the options that are marked secret.
func secrets(options []sdk.Option, values json.RawMessage) (found []string) {
	var walk func(value any, option sdk.Option)
	walk = func(value any, option sdk.Option) {
		switch value := value.(type) {
		case string:
			if option.Secret && len(value) >= shortestSecret {
				found = append(found, value)
			}
		case []any:
			for _, item := range value {
				walk(item, option)
			}
		case map[string]any:
			for key, item := range value {
				inner := sdk.Option{Secret: option.Secret}
				if i := slices.IndexFunc(option.Options, func(o sdk.Option) bool { return o.Name == key }); i >= 0 {
					inner = option.Options[i]
					inner.Secret = inner.Secret || option.Secret
				}
				walk(item, inner)
			}
		}
	}
	var root any
	_ = json.Unmarshal(values, &root) // What is not JSON is for the plugin to refuse.
	walk(root, sdk.Option{Options: options})
	return found
}

// lines is a writer that cuts what it is given into lines.
type lines struct {
	each    func(string)
	partial []byte
}

func (l *lines) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if l.partial = append(l.partial, piece...); piece[len(piece)-1] == '\n' || len(l.partial) >= longestLine {
			l.flush()
		}
	}
	return len(data), nil
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		l.each(strings.TrimRight(string(l.partial), "\r\n"))
		l.partial = l.partial[:0]
	}
}

package sdktest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdktest"
)

// failure is a fault, the check that must catch it, and what that must say.
type failure struct{ fault, check, says string }

func wantFailure[F any](t *testing.T, checks []sdktest.Check[F], fixture F, want failure) {
	t.Helper()
	check := checks[slices.IndexFunc(checks, func(c sdktest.Check[F]) bool { return c.Name == want.check })]
	err := check.Run(t.Context(), fixture)
	if err == nil || errors.Is(err, sdktest.ErrNotApplicable) || !strings.Contains(err.Error(), want.says) {
		t.Errorf("a plugin that %s, in the check that it %s: got %v; want a failure that says %q", want.fault, want.check, err, want.says)
	}
}

func TestASourceThatIsWrongOnPurposeFailsAndIsToldWhy(t *testing.T) {
	t.Parallel()
	plugin := load(t, "queue")
	connector, _ := plugin.Source()
	upstream := func(t *testing.T, fault string) sdktest.Upstream {
		dir, fed := t.TempDir(), 0
		t.Cleanup(plugin.Kill)
		return sdktest.Upstream{Dir: dir, Options: sdktest.Options{"fault": fault}, Kill: plugin.Kill, Feed: func(_ context.Context, texts []string) (err error) {
			for _, text := range texts {
				partial := filepath.Join(dir, "partial")
				err = errors.Join(err, os.WriteFile(partial, []byte(text), 0o600), os.Rename(partial, filepath.Join(dir, strconv.Itoa(fed))))
				fed++
			}
			return err
		}}
	}
	sdktest.TestSource(t, connector, func(t *testing.T) sdktest.Upstream { return upstream(t, "none") })
	for _, want := range []failure{
		{"drops a record", "reads every record once and in order", "record 7 never arrived: the source drops records"},
		{"acknowledges early", "survives a kill before the position is stored", "the source acknowledges early"},
		{"ignores its position", "resumes from its position", "the source ignores the position"},
	} {
		wantFailure(t, sdktest.SourceChecks(connector), upstream(t, want.fault), want)
	}
}

func TestASinkThatIsWrongOnPurposeFailsAndIsToldWhy(t *testing.T) {
	t.Parallel()
	plugin := load(t, "journal")
	connector, _ := plugin.Sink()
	destination := func(t *testing.T, fault string) sdktest.Destination {
		dir := t.TempDir()
		t.Cleanup(plugin.Kill)
		return sdktest.Destination{Dir: dir, Options: sdktest.Options{"fault": fault}, Kill: plugin.Kill, Read: func(context.Context) ([]byte, error) {
			return os.ReadFile(filepath.Join(dir, "journal"))
		}}
	}
	sdktest.TestSink(t, connector, func(t *testing.T) sdktest.Destination { return destination(t, "none") })
	for _, want := range []failure{
		{"drops a record", "lands every record once", "never landed: the sink drops records"},
		{"acknowledges early", "survives a kill after a commit", "the sink acknowledges early"},
		{"ignores its position", "resumes from its position", "the sink ignores its position"},
		{"forgets the epoch", "resumes from its position", "must store the whole position"},
		{"moves its start", "starts where it is told to", "must begin at Earliest"},
		{"fences nobody", "fences a competing writer", "Open must fence earlier writers"},
		{"rewinds too far", "rewinds", "must remove just the records from its positions on"},
	} {
		wantFailure(t, sdktest.SinkChecks(connector), destination(t, want.fault), want)
	}
}

package s3

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const secret = "do-not-print-me"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isolate hides the machine's AWS configuration from a test, and gives it keys.
func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	t.Setenv("AWS_SESSION_TOKEN", secret)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
}

// scripted returns a table whose store is a handler, for replies that MinIO cannot
// be made to give.
func scripted(t *testing.T, handler http.HandlerFunc) *table {
	isolate(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	table, err := newTable(options{Path: "s3://lake/t", Endpoint: server.URL, PathStyle: true, Timeout: time.Minute})
	must(t, err)
	return table
}

// connect returns a connection without the probe.
func connect(t *testing.T, table *table) store.Store {
	c, err := table.inspect(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No.</Message><Token-0>%s</Token-0></Error>", code, secret)
	}
}

func stage(t *testing.T, s store.Store, data []byte, paths ...string) []store.File {
	t.Helper()
	handles, err := s.Stage(t.Context(), 1, paths, func(_ int, w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	must(t, err)
	files := make([]store.File, len(paths))
	for i, path := range paths {
		files[i] = store.File{Path: path, Handle: handles[i]}
	}
	return files
}

const permanent, retriable = true, false

func wantError(t *testing.T, err error, isPermanent bool, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || sdk.IsPermanent(err) != isPermanent {
		t.Fatalf("got %v (permanent: %t); want %q (permanent: %t)", err, sdk.IsPermanent(err), text, isPermanent)
	}
	if strings.Contains(err.Error(), secret) {
		t.Fatalf("the secret is in %q", err)
	}
}

func reply(w io.Writer, body string) { _, _ = io.WriteString(w, body) }

package console

import (
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAWrongQuestionIsRefusedWithItsReason(t *testing.T) {
	f := newFixture(t, 2)
	for _, test := range []struct {
		request string
		status  int
		reason  string
	}{
		{"POST /topics", 404, "there is no route POST /api/v1/topics"},
		{"GET /topics/gone", 404, "topic gone does not exist"},
		{"GET /topics/gone/records", 404, "gone"},
		{"GET /topics/t/records?limit=201", 400, "write a number from 1 to 200"},
		{"GET /topics/t/records?from=0:0&before=0:0", 400, "not both"},
		{"GET /topics/t/records?from=soon", 400, `"soon" is not a point in the log`},
		{"GET /topics/t/records?from=7", 400, "could be in any of 2 partitions"},
		{"GET /topics/t/records?from=5:0", 400, "5"},
		{"GET /topics/t/records?partition=2", 404, "has no partition 2"},
		{"GET /topics/t/records/0/x", 400, "write a whole number"},
		{"GET /topics/t/records/0/9223372036854775807", 404, "no committed record at offset 9223372036854775807"},
		{"GET /groups/gone", 404, "group gone does not exist"},
		{"GET /pipelines/gone/connectors/lake/table", 404, `no pipeline "gone"`},
		{"GET /pipelines/shop/connectors/gone/commits", 404, `no sink "gone"`},
		{"GET /pipelines/shop/connectors/gone/dead", 404, `no source or sink "gone"`},
		{"GET " + lake + "/dead?skip=-1", 400, "write a number from 0 up"},
		{"GET " + lake + "/replay-plan?from=earliest&to=soon", 400, `to: "soon" is not a point`},
		{"GET " + lake + "/replay-plan?from=earliest", 404, "has no table yet"},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		answer := f.ask(method, path)
		var body struct{ Error string }
		f.check(json.Unmarshal(answer.Body.Bytes(), &body))
		if answer.Code != test.status || !strings.Contains(body.Error, test.reason) {
			t.Errorf("%s: got %d %q; want %d with %q", test.request, answer.Code, body.Error, test.status, test.reason)
		}
	}
}

func TestTheLogIsDescribedWithExactOffsets(t *testing.T) {
	f := newFixture(t, 2)
	f.produce(kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c"))
	var offsets kadm.Offsets
	offsets.AddOffset("t", 0, 1, -1)
	offsets.AddOffset("t", 1, 1<<62+1, -1)
	f.check(f.client.Admin.CommitAllOffsets(t.Context(), "a/b", offsets))

	for path, want := range map[string]string{
		"/cluster":      `"up":true`,
		"/topics":       `{"name":"t","internal":false,"replicas":1,"partitions":2,"under_replicated":0,"offline":0,"offsets":"3"`,
		"/topics/t":     `"partition":0,"health":"healthy","leader":1,"replicas":[1],"isr":[1],"start":"0","end":"3"`,
		"/groups":       `{"name":"a/b","state":"Empty","members":0,"topics":["t"],"lag":"2","partitions":2}`,
		"/groups/a%2Fb": `"partition":1,"offset":"4611686018427387905","end":"0","lag":"0"`,
	} {
		if got := string(get[json.RawMessage](f, path)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s; want it to hold %s", path, got, want)
		}
	}
}

func TestAQuestionThatHangsIsEndedAndFreesItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, released := lane{name: "the store", patience: time.Second, slots: make(chan struct{}, 1)}, make(chan struct{})
		hang := store.serve(func(ctx context.Context, _ *http.Request) (any, error) {
			<-ctx.Done()
			<-released
			return nil, ctx.Err()
		})
		ask := func(handler http.Handler, want int) {
			answer := httptest.NewRecorder()
			if handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil)); answer.Code != want {
				t.Errorf("got %d %s; want %d", answer.Code, answer.Body, want)
			}
		}
		go ask(hang, http.StatusGatewayTimeout)
		synctest.Wait()
		ask(hang, http.StatusServiceUnavailable)
		close(released)
		ask(store.serve(func(context.Context, *http.Request) (any, error) { return "fine", nil }), http.StatusOK)
	})
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	serve := func(path, etag string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("If-None-Match", etag)
		Assets().ServeHTTP(answer, request)
		return answer
	}
	paths := []string{"/"}
	if err := fs.WalkDir(web, "web", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(name, "web"))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		answer := serve(path, "")
		if header := answer.Header(); answer.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s: got %d with %v", path, answer.Code, header)
		}
		if again := serve(path, answer.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s: got %d for the version that the browser has", path, again.Code)
		}
	}
	for _, path := range []string{"/lib", "/lib/", "/console.go"} {
		if answer := serve(path, ""); answer.Code != http.StatusNotFound {
			t.Errorf("%s: got %d; want 404", path, answer.Code)
		}
	}
}

package http

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/sdktest"
)

// watched tells a test which port a source was given.
type watched struct {
	sdk.Source
	url *string
}

func (w watched) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	reader, err := w.Source.Open(ctx, task)
	if server, ok := reader.(*server); ok {
		*w.url = "http://" + server.address.String()
	}
	return reader, err
}

func TestConformance(t *testing.T) {
	connector, url := Connector(), new(string)
	connector.New = func(config sdk.Config) (sdk.Source, error) {
		source, err := newSource(config)
		return watched{source, url}, err
	}
	sdktest.TestSource(t, connector, func(t *testing.T) sdktest.Upstream {
		client := newClient(t)
		return sdktest.Upstream{
			Options: sdktest.Options{"listen": "localhost:0"},
			Invalid: []sdktest.Options{
				{"listen": "8080"},
				{"listen": ":8080"},
				{"listen": "http://127.0.0.1:8080"},
				{"listen": "127.0.0.1:70000"},
				{"listen": "0.0.0.0:8080"},
				{"listen": "[::]:8080"},
				{"listen": "0.0.0.0:8080", "token": ""},
				{"token": "a line\n"},
				{"max_body": "2GiB"},
				{"timeout": "0s"},
			},
			Listens: true, Confirms: true,
			Feed: func(ctx context.Context, texts []string) error {
				body, _ := json.Marshal(texts) // Text always encodes.
				if got := send(ctx, client, http.MethodPost, *url, text(string(body))); got.status != http.StatusOK {
					return fmt.Errorf("%d %s", got.status, got.Error)
				}
				return nil
			},
		}
	})
}

func TestATokenOrInsecureAllowsAnyAddress(t *testing.T) {
	for _, allowance := range []string{`"token":"s3cret"`, `"insecure":true`} {
		_, err := newSource(sdk.Config{Values: []byte(`{"listen":"0.0.0.0:8080","max_body":1024,"timeout":1,` + allowance + `}`)})
		check(t, err)
	}
}

func TestBodiesAreTakenHoweverTheyAreSent(t *testing.T) {
	r := newRig(t, nil)
	// It fills max_body exactly.
	record := `"` + strings.Repeat("x", 1021) + `"`
	full, all := strings.Repeat(record+"\n", 256), slices.Repeat([]string{record}, 256)
	for name, test := range map[string]struct {
		body    io.Reader
		headers []string
		want    []string
	}{
		"with a length":   {text(full), nil, all},
		"in chunks":       {chunked(full), nil, all},
		"in gzip":         {text(zip(full)), []string{"Content-Encoding", "GZIP"}, all},
		"in two gzips":    {chunked(zip("1\n") + zip("2\n")), []string{"Content-Encoding", "gzip"}, []string{"1", "2"}},
		"as a form":       {text("[1,2]"), []string{"Content-Type", "application/x-www-form-urlencoded"}, []string{"1", "2"}},
		"as lines":        {text("[1,2]"), []string{"Content-Type", "application/x-ndjson; charset=utf-8"}, []string{"[1,2]"}},
		"with no records": {text("[]"), nil, nil},
	} {
		got, stored := r.post(test.body, test.headers...)
		if got.status != http.StatusOK || got.Records != len(test.want) || !slices.Equal(stored, test.want) {
			t.Errorf("%s: the reply is %+v, and %d records were stored; want %d", name, got, len(stored), len(test.want))
		}
		r.wantAllRoomFree()
	}
}

func TestARefusedRequestStoresNothing(t *testing.T) {
	r := newRig(t, nil)
	gzipped, over := []string{"Content-Encoding", "gzip"}, "1"+strings.Repeat(" ", 256<<10)
	for _, test := range []struct {
		body    io.Reader
		headers []string
		status  int
		reason  string
	}{
		{text(""), nil, 400, "empty"},
		{text("1\n2\n{oops}\n4"), nil, 400, "record 3, on line 3"},
		{text("1"), gzipped, 400, "not whole gzip"},
		{text(strings.TrimSuffix(zip("1\n2\n"), "\x00")), gzipped, 400, "not whole gzip"},
		{text(zip("1")), nil, 400, "Content-Encoding: gzip"},
		{text("1"), []string{"Origin", "http://elsewhere.test"}, 403, "another origin"},
		{text(over), []string{"Expect", "100-continue"}, 413, "max_body"},
		{chunked(over), nil, 413, "max_body"},
		{text(zip(strings.Repeat(over, 8))), gzipped, 413, "max_body"},
		{text("1\n" + strings.Repeat("1", topicTakes+1)), nil, 413, "max.message.bytes"},
		{text("1"), []string{"Content-Encoding", "br"}, 415, "send gzip"},
	} {
		got, stored := r.post(test.body, test.headers...)
		if got.want(t, test.status, test.reason); stored != nil {
			t.Errorf("%q stored %q", got.Error, stored)
		}
		r.wantAllRoomFree()
	}
	send(t.Context(), r.client, http.MethodPut, r.url, text("1")).want(t, 405, "POST")
}

func TestOnlyTheTokenLetsRecordsIn(t *testing.T) {
	r := newRig(t, func(o *options) { o.Token = new("s3cret") })
	for _, header := range []string{"", "Bearer", "Bearer s3cre", "Bearer s3cret2", "Basic s3cret", "s3cret"} {
		got, stored := r.post(text("1"), "Authorization", header)
		if got.want(t, 401, "token"); stored != nil || got.header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("%q stored %q, with the headers %v", header, stored, got.header)
		}
	}
	got, _ := r.post(text("1"), "Authorization", "bearer  s3cret")
	got.want(t, 200, "")
	send(t.Context(), r.client, http.MethodGet, r.url+"/healthz", nil).want(t, 200, "")
}

func TestAnAckAnswersTheRequestsThatItCovers(t *testing.T) {
	r := newRig(t, nil)
	first, _ := r.begin(text("1")), r.read()
	second, batch := r.begin(text("2")), r.read()
	third, _ := r.begin(text("3")), r.read()
	check(t, r.Ack(t.Context(), batch.Position))
	r.shut()
	(<-first).want(t, 200, "")
	(<-second).want(t, 200, "")
	(<-third).want(t, 503, "may repeat")
}

func TestASlowLogTurnsSendersAwayAndThenTakesThemAgain(t *testing.T) {
	r := newRig(t, func(o *options) { o.MaxBody, o.Timeout = 1024, 200*time.Millisecond })
	unread := <-r.begin(text("1"))
	if unread.want(t, 429, "nothing of this request was stored"); unread.header.Get("Retry-After") == "" {
		t.Error("the reply does not say when to try again")
	}
	r.wantAllRoomFree()

	// Records that the log has yet to confirm keep their room after they are answered.
	var last sdk.SourceBatch
	for r.room.TryAcquire(1) {
		r.room.Release(1)
		ctx, cancel := context.WithCancel(t.Context())
		replied := r.begin(text(strings.Repeat("1", 1024)))
		var got reply
		go func() { got = <-replied; cancel() }()
		if batch, err := r.Read(ctx); err == nil { // On a slow machine the request may give up first.
			<-ctx.Done()
			got.want(t, 503, "not confirmed")
			last = batch
		}
	}
	got, stored := r.post(text("1"))
	if got.want(t, 429, "faster than the log"); stored != nil {
		t.Errorf("stored %q with no room for it", stored)
	}
	check(t, r.Ack(t.Context(), last.Position))
	r.wantAllRoomFree()
}

func TestABodyThatStallsGivesUpItsRoom(t *testing.T) {
	r := newRig(t, func(o *options) { o.Timeout = 200 * time.Millisecond })
	body, rest := io.Pipe()
	defer rest.Close()
	got, _ := r.post(io.MultiReader(text("[1,"), body))
	got.want(t, 408, "did not arrive")
	r.wantAllRoomFree()
}

func TestTLS(t *testing.T) {
	// This lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	check(t, err)
	path := filepath.Join(t.TempDir(), "both.pem")
	check(t, os.WriteFile(path, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))

	r := newRig(t, func(o *options) { o.TLS = &struct{ Cert, Key string }{path, path} })
	r.client, r.url = lender.Client(), "https://"+r.address.String()
	got, stored := r.post(text("1"))
	if got.want(t, 200, ""); len(stored) != 1 {
		t.Errorf("stored %q", stored)
	}
}

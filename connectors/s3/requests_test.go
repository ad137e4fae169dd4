package s3

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// operation names a request as the S3 API does.
func operation(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case query.Has("uploads"):
		return "CreateMultipartUpload"
	case query.Has("uploadId"):
		return map[string]string{"PUT": "UploadPart", "POST": "CompleteMultipartUpload", "GET": "ListParts", "DELETE": "AbortMultipartUpload"}[r.Method]
	}
	return map[string]string{"PUT": "PutObject", "GET": "GetObject", "HEAD": "HeadObject", "DELETE": "DeleteObject"}[r.Method]
}

// script accepts every write but those that it has a handler for, and keeps a log.
type script struct {
	on map[string]http.HandlerFunc

	mu      sync.Mutex
	log     []string
	headers map[string]http.Header
}

func (s *script) serve(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	name := operation(r)
	s.mu.Lock()
	if s.headers == nil {
		s.headers = map[string]http.Header{}
	}
	s.log, s.headers[name] = append(s.log, name), r.Header
	s.mu.Unlock()
	if handler := s.on[name]; handler != nil {
		handler(w, r)
	} else if r.Method == http.MethodPost {
		reply(w, "<Result><UploadId>id</UploadId></Result>")
	}
}

// header returns a header of the last request of a kind.
func (s *script) header(operation, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.headers[operation].Get(name)
}

func (s *script) wantLog(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.log, want) {
		t.Fatalf("got the requests %v; want %v", s.log, want)
	}
}

// echoToken answers as if the last request of a kind had made the object.
func (s *script) echoToken(operation string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Amz-Meta-"+tokenKey, s.header(operation, "X-Amz-Meta-"+tokenKey))
	}
}

// inTurn answers with each handler once, and then with the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) { handlers[min(int(calls.Add(1)), len(handlers))-1](w, r) }
}

func TestAnUploadIsRecordedForAsLongAsItHoldsBytes(t *testing.T) {
	var s script
	c := connect(t, scripted(t, s.serve))
	must(t, c.Publish(t.Context(), stage(t, c, []byte("rows"), "a")))
	s.wantLog(t, "CreateMultipartUpload", "PutObject", "UploadPart", "CompleteMultipartUpload", "DeleteObject")
}

func TestAFailedStageAbortsWhatItBegan(t *testing.T) {
	s := script{on: map[string]http.HandlerFunc{"UploadPart": refuse(403, "QuotaExceeded")}}
	_, err := connect(t, scripted(t, s.serve)).Stage(t.Context(), 1, []string{"a"}, func(int, io.Writer) error { return nil })
	wantError(t, err, retriable, "upload a: the bucket lake is over its quota")
	s.wantLog(t, "CreateMultipartUpload", "PutObject", "UploadPart", "AbortMultipartUpload", "DeleteObject")
}

func TestTheProbeRunsOnceASink(t *testing.T) {
	s := script{on: map[string]http.HandlerFunc{"PutObject": refuse(412, "PreconditionFailed")}}
	table := scripted(t, s.serve)
	for range 3 {
		must(t, openError(t, table))
	}
	s.wantLog(t, "PutObject", "HeadObject")
}

func TestACreateWhoseReplyWasLostKnowsItsOwnObject(t *testing.T) {
	var s script
	s.on = map[string]http.HandlerFunc{
		"PutObject": inTurn(
			refuse(409, "ConditionalRequestConflict"),
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			refuse(412, "PreconditionFailed")),
		"HeadObject": inTurn(s.echoToken("PutObject"), s.echoToken("a rival's")),
	}
	table := scripted(t, s.serve)
	t.Setenv("AWS_MAX_ATTEMPTS", "")
	c := connect(t, table)
	must(t, c.Create(t.Context(), "f/a", nil))
	if err := c.Create(t.Context(), "f/a", nil); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("Create over a rival's object = %v", err)
	}
}

func TestTheObjectDecidesWhatARefusedCompletionMeans(t *testing.T) {
	for status, code := range map[int]string{404: "NoSuchUpload", 409: "OperationAborted", 412: "PreconditionFailed", 200: "InternalError"} {
		t.Run(code, func(t *testing.T) {
			var s script
			s.on = map[string]http.HandlerFunc{"CompleteMultipartUpload": refuse(status, code), "HeadObject": s.echoToken("CreateMultipartUpload")}
			c := connect(t, scripted(t, s.serve))
			must(t, c.Publish(t.Context(), stage(t, c, nil, "a")))

			s.on["HeadObject"] = http.NotFound
			err := c.Publish(t.Context(), stage(t, c, nil, "b"))
			if _, missing := errors.AsType[*store.MissingError](err); err == nil || missing != (code == "NoSuchUpload") {
				t.Fatalf("with no object, Publish = %v", err)
			}
		})
	}
}

func TestAFileThatARivalIsStillCompletingIsNotMissing(t *testing.T) {
	var s script
	s.on = map[string]http.HandlerFunc{
		"CompleteMultipartUpload": refuse(404, "NoSuchUpload"),
		"HeadObject":              inTurn(http.NotFound, s.echoToken("CreateMultipartUpload")),
	}
	c := connect(t, scripted(t, s.serve))
	must(t, c.Publish(t.Context(), stage(t, c, nil, "a")))
}

func TestARecordThatCannotBeReadIsNamedAndKept(t *testing.T) {
	for body, text := range map[string]string{`{"version":2,"path":[]}`: "upgrade Logchute", `{"vers`: "is damaged", `{"version":1}`: "is damaged"} {
		s := script{on: map[string]http.HandlerFunc{"GetObject": func(w http.ResponseWriter, _ *http.Request) { reply(w, body) }}}
		wantError(t, connect(t, scripted(t, s.serve)).Discard(t.Context(), []store.Handle{"1-A.upload"}), permanent, text)
		s.wantLog(t, "GetObject")
	}
}

func TestEncryptionIsAskedForOnEveryWrite(t *testing.T) {
	var s script
	table := scripted(t, s.serve)
	table.Encryption = encryption{Type: "aws:kms", KeyID: new("alias/lake"), BucketKey: new(true)}
	stage(t, connect(t, table), nil, "a")
	for _, operation := range []string{"CreateMultipartUpload", "PutObject"} {
		for suffix, want := range map[string]string{"": "aws:kms", "-Aws-Kms-Key-Id": "alias/lake", "-Bucket-Key-Enabled": "true"} {
			if got := s.header(operation, "X-Amz-Server-Side-Encryption"+suffix); got != want {
				t.Errorf("%s has %q in the header that ends in %q; want %q", operation, got, suffix, want)
			}
		}
	}
}

func TestManyFilesAreSentAtOnce(t *testing.T) {
	var arrived atomic.Int64
	together := make(chan struct{})
	s := script{on: map[string]http.HandlerFunc{"UploadPart": func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == requestsInFlight {
			close(together)
		}
		select {
		case <-together:
		case <-r.Context().Done():
		}
	}}}
	stage(t, connect(t, scripted(t, s.serve)), []byte("rows"), strings.Split("abcdefghijklmnopqrstuvwxyz", "")...)
}

func TestAWriterCannotRunAheadOfTheStore(t *testing.T) {
	var stored atomic.Int64
	s := script{on: map[string]http.HandlerFunc{"UploadPart": func(_ http.ResponseWriter, r *http.Request) { stored.Add(r.ContentLength) }}}
	const chunk, size = 1<<20 + 1, 10 * partSize
	written, data := int64(0), make([]byte, chunk)
	_, err := connect(t, scripted(t, s.serve)).Stage(t.Context(), 1, []string{"a"}, func(_ int, w io.Writer) error {
		for written < size {
			if _, err := w.Write(data); err != nil {
				return err
			}
			if written += chunk; written-stored.Load() > bytesInFlight+partSize {
				return fmt.Errorf("%d bytes are written, and only %d stored", written, stored.Load())
			}
		}
		return nil
	})
	if must(t, err); stored.Load() != written {
		t.Fatalf("%d bytes were stored; want %d", stored.Load(), written)
	}
}

package s3

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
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
	case query.Has("list-type"):
		return "ListObjectsV2"
	case query.Has("uploads"):
		return map[string]string{"POST": "CreateMultipartUpload", "GET": "ListMultipartUploads"}[r.Method]
	case query.Has("uploadId"):
		return map[string]string{"PUT": "UploadPartCopy", "POST": "CompleteMultipartUpload", "DELETE": "AbortMultipartUpload"}[r.Method]
	}
	return map[string]string{"PUT": "PutObject", "GET": "GetObject", "HEAD": "HeadObject", "DELETE": "DeleteObject"}[r.Method]
}

// script accepts every write but those that it has a handler for, and keeps a log.
type script struct {
	on map[string]http.HandlerFunc

	mu   sync.Mutex
	log  []string
	last map[string]*http.Request
}

func (s *script) serve(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	name := operation(r)
	s.mu.Lock()
	if s.last == nil {
		s.last = map[string]*http.Request{}
	}
	s.log, s.last[name] = append(s.log, name), r
	s.mu.Unlock()
	if handler := s.on[name]; handler != nil {
		handler(w, r)
	} else if name == "ListObjectsV2" {
		listing("1-A.1.last")(w, r)
	} else {
		reply(w, "<Result><UploadId>id</UploadId></Result>")
	}
}

// listing answers with some names in the staging folder.
func listing(names ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		reply(w, "<Result><IsTruncated>false</IsTruncated>")
		for _, name := range names {
			reply(w, "<Contents><Key>t/_logchute/staged/"+name+"</Key></Contents>")
		}
		reply(w, "</Result>")
	}
}

// publish publishes the file that a script lists by default.
func publish(t *testing.T, c store.Store) error {
	return c.Publish(t.Context(), []store.File{{Path: "a", Handle: "1-A"}})
}

// header returns a header of the last request of a kind.
func (s *script) header(operation, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last[operation].Header.Get(name)
}

// lastName returns the end of the key of the last request of a kind.
func (s *script) lastName(operation string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return path.Base(s.last[operation].URL.Path)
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

func TestPiecesGoBeforeRivalUploadsAreAborted(t *testing.T) {
	s := script{on: map[string]http.HandlerFunc{"ListMultipartUploads": func(w http.ResponseWriter, _ *http.Request) {
		reply(w, `<Result><Upload><Key>t/a</Key><UploadId>rival</UploadId></Upload>
			<Upload><Key>t/another</Key><UploadId>unrelated</UploadId></Upload></Result>`)
	}}}
	must(t, publish(t, connect(t, scripted(t, s.serve))))
	s.wantLog(t, "ListObjectsV2", "CreateMultipartUpload", "UploadPartCopy", "CompleteMultipartUpload",
		"DeleteObject", "ListMultipartUploads", "AbortMultipartUpload")
}

func TestAFailedStageTriesToFreeItsRoom(t *testing.T) {
	s := script{on: map[string]http.HandlerFunc{"PutObject": refuse(403, "QuotaExceeded")}}
	s.on["ListObjectsV2"] = func(w http.ResponseWriter, r *http.Request) { listing(s.lastName("PutObject"), "1-OTHER.1")(w, r) }
	_, err := connect(t, scripted(t, s.serve)).Stage(t.Context(), 1, []string{"a"}, func(int, io.Writer) error { return nil })
	wantError(t, err, retriable, "the bucket lake is over its quota")
	s.wantLog(t, "PutObject", "ListObjectsV2", "DeleteObject")
}

func TestAFailedCopyAbortsItsUploadAndKeepsThePieces(t *testing.T) {
	s := script{on: map[string]http.HandlerFunc{"UploadPartCopy": refuse(403, "QuotaExceeded"), "HeadObject": http.NotFound}}
	wantError(t, publish(t, connect(t, scripted(t, s.serve))), retriable, "over its quota")
	s.wantLog(t, "ListObjectsV2", "CreateMultipartUpload", "UploadPartCopy", "AbortMultipartUpload", "HeadObject")
}

func TestAKeyThatIsTooLongIsRefusedBeforeTheCommit(t *testing.T) {
	var s script
	_, err := connect(t, scripted(t, s.serve)).Stage(t.Context(), 1, []string{strings.Repeat("k=v/", 256)}, nil)
	wantError(t, err, permanent, "shorten path")
}

func TestAListingThatADeleteOverlapsIsRepeated(t *testing.T) {
	var s script
	var deleter store.Store
	s.on = map[string]http.HandlerFunc{
		"HeadObject": s.echoToken("PutObject"),
		"ListObjectsV2": inTurn(func(w http.ResponseWriter, r *http.Request) {
			if err := deleter.Delete(t.Context(), []string{"staged/old"}); err != nil {
				t.Error(err)
			}
			listing()(w, r)
		}, listing("new")),
	}
	table := scripted(t, s.serve)
	deleter = connect(t, table)
	c := connect(t, table)
	for range 2 {
		if names, err := c.List(t.Context(), "staged"); !slices.Equal(names, []string{"new"}) {
			t.Fatalf("List = %v, %v; want the successor", names, err)
		}
	}
	s.wantLog(t, "ListObjectsV2", "PutObject", "DeleteObject", "HeadObject", "ListObjectsV2", "HeadObject", "ListObjectsV2", "HeadObject")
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
		"HeadObject": inTurn(s.echoToken("PutObject"), func(http.ResponseWriter, *http.Request) {}),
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
	for status, code := range map[int]string{400: "InvalidPart", 404: "NoSuchUpload", 409: "OperationAborted", 412: "PreconditionFailed", 200: "InternalError"} {
		t.Run(code, func(t *testing.T) {
			var s script
			s.on = map[string]http.HandlerFunc{
				"CompleteMultipartUpload": refuse(status, code),
				"HeadObject":              inTurn(http.NotFound, s.echoToken("CreateMultipartUpload")),
			}
			c := connect(t, scripted(t, s.serve))
			wantError(t, publish(t, c), retriable, code)
			s.wantLog(t, "ListObjectsV2", "CreateMultipartUpload", "UploadPartCopy", "CompleteMultipartUpload", "HeadObject")
			must(t, publish(t, c))
		})
	}
}

func TestAFileThatLacksAPieceIsLostAndStrangersAreLeftAlone(t *testing.T) {
	c := connect(t, scripted(t, listing(
		"1-WHOLE.1", "1-WHOLE.2.last", "2-HEADLESS.2.last", "3-TAILLESS.1", "4-HOLLOW.1", "4-HOLLOW.3.last",
		"notes.txt", "5-A", "5-A.01.last", "5-A.0", "5-A.1.v2", "5-.1", "5-a/b.1")))
	staged, err := c.Staged(t.Context())
	slices.SortFunc(staged, func(a, b store.Staged) int { return int(a.Owner - b.Owner) })
	want := []store.Staged{
		{Owner: 1, Handle: "1-WHOLE"},
		{Owner: 2, Handle: "2-HEADLESS", Lost: true},
		{Owner: 3, Handle: "3-TAILLESS", Lost: true},
		{Owner: 4, Handle: "4-HOLLOW", Lost: true},
	}
	if !slices.Equal(staged, want) {
		t.Fatalf("Staged = %v, %v; want %v", staged, err, want)
	}
}

func TestEncryptionIsAskedForOnEveryWrite(t *testing.T) {
	var s script
	table := scripted(t, s.serve)
	table.Encryption = encryption{Type: "aws:kms", KeyID: new("alias/lake"), BucketKey: new(true)}
	c := connect(t, table)
	stage(t, c, nil, "a")
	must(t, publish(t, c))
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
	s := script{on: map[string]http.HandlerFunc{"PutObject": func(_ http.ResponseWriter, r *http.Request) {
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
	s := script{on: map[string]http.HandlerFunc{"PutObject": func(_ http.ResponseWriter, r *http.Request) { stored.Add(r.ContentLength) }}}
	const chunk, size = 1<<20 + 1, 10 * pieceSize
	written, data := int64(0), make([]byte, chunk)
	_, err := connect(t, scripted(t, s.serve)).Stage(t.Context(), 1, []string{"a"}, func(_ int, w io.Writer) error {
		for written < size {
			if _, err := w.Write(data); err != nil {
				return err
			}
			if written += chunk; written-stored.Load() > bytesInFlight+pieceSize {
				return fmt.Errorf("%d bytes are written, and only %d stored", written, stored.Load())
			}
		}
		return nil
	})
	if must(t, err); stored.Load() != written {
		t.Fatalf("%d bytes were stored; want %d", stored.Load(), written)
	}
}

//go:build integration

package s3

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
)

// minioTable is an empty table on MinIO, with a client that is not the product's.
type minioTable struct {
	*table
	t   *testing.T
	raw *s3.Client
}

func onMinIO(t *testing.T, changes ...func(*options)) minioTable {
	endpoint := os.Getenv("S3_ENDPOINT")
	if endpoint == "" {
		t.Fatal("S3_ENDPOINT is not set; run `make test-integration`")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	o := options{Path: "s3://" + os.Getenv("S3_BUCKET") + "/" + rand.Text() + "/a+b table%", Endpoint: endpoint, PathStyle: true, Timeout: time.Minute}
	for _, change := range changes {
		change(&o)
	}
	table, err := newTable(o)
	must(t, err)
	return minioTable{table, t, s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: os.Getenv("AWS_REGION"),
		Credentials: credentials.NewStaticCredentialsProvider(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), ""),
	})}
}

func (m minioTable) Open(ctx context.Context) (store.Store, error) { return m.open(ctx) }

func (m minioTable) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	listing, err := m.raw.ListObjectsV2(m.t.Context(), &s3.ListObjectsV2Input{Bucket: &m.bucket, Prefix: &m.prefix})
	if err != nil {
		return nil, err
	}
	for _, object := range listing.Contents {
		if path := strings.TrimPrefix(*object.Key, m.prefix); !strings.HasPrefix(path, "_logchute/") {
			got, err := m.raw.GetObject(m.t.Context(), &s3.GetObjectInput{Bucket: &m.bucket, Key: object.Key})
			if err != nil {
				return nil, err
			}
			files[path], err = io.ReadAll(got.Body)
			if got.Body.Close(); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func (m minioTable) Remove(path string) error {
	_, err := m.raw.DeleteObject(m.t.Context(), &s3.DeleteObjectInput{Bucket: &m.bucket, Key: new(m.prefix + path)})
	return err
}

func TestConformsOnMinIO(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) storetest.Table { return onMinIO(t) })
}

func TestAFileOfSeveralPartsIsPublishedWholeByAnyone(t *testing.T) {
	for name, e := range map[string]encryption{"plain": {}, "AES256": {Type: "AES256"}, "kms": {Type: "aws:kms", KeyID: new("logchute")}} {
		t.Run(name, func(t *testing.T) {
			m := onMinIO(t, func(o *options) { o.Encryption = e })
			for _, size := range []int{0, pieceSize, 2*pieceSize + 1} {
				data, own := make([]byte, size), connect(t, m.table)
				rand.Read(data)
				files := stage(t, own, data, "own", "other's")
				must(t, own.Publish(t.Context(), files[:1]))
				must(t, connect(t, m.table).Publish(t.Context(), files[1:]))
				seen, err := m.Files()
				must(t, err)
				sizes, err := own.Files(t.Context())
				must(t, err)
				for _, file := range files {
					head, err := m.raw.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &m.bucket, Key: new(m.prefix + file.Path)})
					if must(t, err); !bytes.Equal(seen[file.Path], data) || sizes[file.Path] != int64(size) || head.ServerSideEncryption != e.Type {
						t.Errorf("%s has %d bytes, is listed with %d, and has encryption %q; want the %d that were written",
							file.Path, len(seen[file.Path]), sizes[file.Path], head.ServerSideEncryption, size)
					}
					must(t, m.Remove(file.Path))
				}
			}
		})
	}
}

func TestListingsGoPastAThousandKeys(t *testing.T) {
	const count = 1010
	c := connect(t, onMinIO(t).table)
	paths := make([]string, count)
	for i := range paths {
		paths[i] = fmt.Sprintf("k=%d", i)
	}
	stage(t, c, []byte("rows"), paths...)
	staged, err := c.Staged(t.Context())
	if must(t, err); len(staged) != count {
		t.Fatalf("%d files are staged; want %d", len(staged), count)
	}
	must(t, c.Mark(t.Context(), paths))
	sizes, err := c.Files(t.Context())
	if must(t, err); len(sizes) != count {
		t.Fatalf("%d files are listed; want %d", len(sizes), count)
	}
}

// The ledger's floor rests on this: a checkpoint is deleted only after the next is made.
func TestAListingNeverMissesBothAnObjectAndItsSuccessor(t *testing.T) {
	m := onMinIO(t)
	writer := connect(t, m.table)
	must(t, writer.Create(t.Context(), "f/0", nil))
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for range 4 {
		reader := connect(t, m.table)
		readers.Go(func() {
			for ctx.Err() == nil {
				if names, err := reader.List(t.Context(), "f"); len(names) == 0 {
					t.Errorf("List = nothing, %v", err)
					return
				}
			}
		})
	}
	for i := range 200 {
		must(t, writer.Create(t.Context(), fmt.Sprint("f/", i+1), nil))
		must(t, writer.Delete(t.Context(), []string{fmt.Sprint("f/", i)}))
	}
}

// through returns a connection to the table whose requests pass through a handler.
func (m minioTable) through(handle func(w http.ResponseWriter, r *http.Request, minio http.Handler)) store.Store {
	target, err := url.Parse(m.Endpoint)
	must(m.t, err)
	minio := httputil.NewSingleHostReverseProxy(target)
	minio.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, minio) }))
	m.t.Cleanup(front.Close)
	o := m.options
	o.Endpoint = front.URL
	table, err := newTable(o)
	must(m.t, err)
	return connect(m.t, table)
}

func (m minioTable) wantNoUpload(path string) {
	m.t.Helper()
	listing, err := m.raw.ListMultipartUploads(m.t.Context(), &s3.ListMultipartUploadsInput{Bucket: &m.bucket, Prefix: new(m.prefix + path)})
	if must(m.t, err); len(listing.Uploads) > 0 {
		m.t.Fatalf("%d uploads of %s were left", len(listing.Uploads), path)
	}
}

func TestAPausedPublisherCannotBringBackARemovedFile(t *testing.T) {
	for _, pausedAt := range []string{"CreateMultipartUpload", "UploadPartCopy", "CompleteMultipartUpload"} {
		t.Run(pausedAt, func(t *testing.T) {
			const path = "k=a%2Fb c+é/part"
			m := onMinIO(t)
			rival := connect(t, m.table)
			files := stage(t, rival, []byte("rows"), path)
			paused := m.through(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
				if operation(r) == pausedAt {
					if err := errors.Join(rival.Publish(t.Context(), files), rival.Remove(t.Context(), []string{path})); err != nil {
						t.Error(err)
					}
				}
				minio.ServeHTTP(w, r)
			})
			err := paused.Publish(t.Context(), files)
			seen, listErr := m.Files()
			if must(t, listErr); err == nil || len(seen) > 0 {
				t.Fatalf("Publish = %v, and readers see %q; want an error and nothing", err, seen)
			}
			m.wantNoUpload(path)
		})
	}
}

// MinIO ruins an upload if the client hangs up at a certain moment in its completion.
func TestAFileOutlivesCompletionsThatAreCutShort(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	m := onMinIO(t)
	var rounds atomic.Int64
	hasty := m.through(func(w http.ResponseWriter, r *http.Request, minio http.Handler) {
		if operation(r) == "CompleteMultipartUpload" {
			ctx, cancel := context.WithTimeout(r.Context(), time.Duration(rounds.Add(1))*30*time.Microsecond)
			defer cancel()
			r = r.WithContext(ctx)
		}
		minio.ServeHTTP(w, r)
	})
	c := connect(t, m.table)
	for i := range 100 {
		files := stage(t, c, []byte("rows"), fmt.Sprint(i))
		_ = hasty.Publish(t.Context(), files)
		must(t, c.Publish(t.Context(), files))
		m.wantNoUpload(files[0].Path)
	}
	seen, err := m.Files()
	must(t, err)
	for i := range 100 {
		if got := seen[fmt.Sprint(i)]; string(got) != "rows" {
			t.Errorf("file %d holds %q", i, got)
		}
	}
}

func TestMinIOsRefusalsNameTheirCause(t *testing.T) {
	for text, spoil := range map[string]func(*testing.T, *table){
		"does not know the access key": func(t *testing.T, _ *table) { t.Setenv("AWS_ACCESS_KEY_ID", "nobody") },
		"secret key is wrong":          func(t *testing.T, _ *table) { t.Setenv("AWS_SECRET_ACCESS_KEY", secret) },
		"session token is wrong":       func(t *testing.T, _ *table) { t.Setenv("AWS_SESSION_TOKEN", secret) },
		"bucket absent does not exist": func(_ *testing.T, table *table) { table.bucket = "absent" },
		"in another region":            func(_ *testing.T, table *table) { table.Region = "eu-north-1" },
		"KMS key cannot be used":       func(_ *testing.T, table *table) { table.Encryption = encryption{Type: "aws:kms", KeyID: new("absent")} },
		"shorten path":                 func(_ *testing.T, table *table) { table.prefix = strings.Repeat("long/", 300) },
	} {
		t.Run(text, func(t *testing.T) {
			m := onMinIO(t)
			spoil(t, m.table)
			wantError(t, openError(t, m.table), permanent, text)
		})
	}
}

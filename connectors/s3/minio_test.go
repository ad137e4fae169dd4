//go:build integration

package s3

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"strings"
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
	o := options{Path: "s3://" + os.Getenv("S3_BUCKET") + "/" + rand.Text() + "/a table", Endpoint: endpoint, PathStyle: true, Timeout: time.Minute}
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

//go:build integration

package e2e

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

// s3Table is a table on MinIO, which it reads with the AWS SDK alone.
type s3Table struct {
	t      *testing.T
	config aws.Config
	client *s3.Client
	// address is MinIO's host and port.
	address        string
	bucket, prefix string
}

func newS3Table(t *testing.T) *s3Table {
	endpoint := os.Getenv("S3_ENDPOINT")
	if endpoint == "" {
		t.Fatal("S3_ENDPOINT is not set; run `make test-integration`")
	}
	config := aws.Config{
		BaseEndpoint: &endpoint, Region: os.Getenv("AWS_REGION"),
		Credentials: credentials.NewStaticCredentialsProvider(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), ""),
	}
	return &s3Table{
		t: t, config: config, client: s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle = true }),
		address: strings.TrimPrefix(endpoint, "http://"), bucket: os.Getenv("S3_BUCKET"), prefix: rand.Text() + "/",
	}
}

// via returns the table as a destination that is reached at an address.
func (s *s3Table) via(address string) destination {
	d := destination{
		kind: "s3", path: "s3://" + s.bucket + "/" + s.prefix, window: 400 * time.Millisecond, table: s,
		options: []string{"endpoint: http://" + address, "path_style: true"},
	}
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"} {
		d.env = append(d.env, name+"="+os.Getenv(name))
	}
	return d
}

func (s *s3Table) direct() destination { return s.via(s.address) }

func onS3(t *testing.T) destination { return newS3Table(t).direct() }

func onS3ThroughAProxy(t *testing.T) (destination, *proxy) {
	table := newS3Table(t)
	between := newProxy(t, table.address)
	return table.via(between.address), between
}

func (s *s3Table) list() (paths []string, err error) {
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &s.prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(s.t.Context())
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			paths = append(paths, strings.TrimPrefix(*object.Key, s.prefix))
		}
	}
	return paths, nil
}

func (s *s3Table) read(path string) ([]byte, error) {
	object, err := s.client.GetObject(s.t.Context(), &s3.GetObjectInput{Bucket: &s.bucket, Key: new(s.prefix + path)})
	if err != nil {
		return nil, err
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

// staged goes by the store's own list of uploads as well as by the staging folder.
func (s *s3Table) staged() ([]string, error) {
	names, err := stagedFiles(s)
	for _, upload := range s.uploads() {
		names = append(names, *upload.Key)
	}
	return names, err
}

// uploads returns the table's incomplete uploads, but for the empty ones that a
// kill or a lost reply may leave.
func (s *s3Table) uploads() (uploads []types.MultipartUpload) {
	// MinIO cannot list them by prefix.
	pages := s3.NewListMultipartUploadsPaginator(s.client, &s3.ListMultipartUploadsInput{Bucket: &s.bucket})
	for pages.HasMorePages() {
		page, err := pages.NextPage(s.t.Context())
		check(s.t, err)
		for _, upload := range page.Uploads {
			if strings.HasPrefix(*upload.Key, s.prefix) && s.hasParts(upload) {
				uploads = append(uploads, upload)
			}
		}
	}
	return uploads
}

func (s *s3Table) hasParts(upload types.MultipartUpload) bool {
	listing, err := s.client.ListParts(s.t.Context(), &s3.ListPartsInput{Bucket: &s.bucket, Key: upload.Key, UploadId: upload.UploadId})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "NoSuchUpload" {
		return false
	}
	check(s.t, err)
	return len(listing.Parts) > 0
}

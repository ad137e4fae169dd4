package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	ledgerFolder = store.LedgerFolder + "/"
	maxKeyBytes  = 1024
	// probeName is never deleted, so that sinks may probe at the same time.
	probeName = "probe"
	// generationPath is an empty object, whose token each Delete changes first.
	generationPath = ledgerFolder + "generation"
	// tokenKey is the metadata by which a write knows its own object. When a reply
	// is lost and the request repeated, the store says that the key is taken.
	tokenKey = "logchute-token"
)

// probe refuses a store that ignores If-None-Match. On one, two writers could
// both believe that they had made the same entry.
func (c *connection) probe(ctx context.Context) error {
	for range 2 {
		if err := c.Create(ctx, probeName, nil); errors.Is(err, fs.ErrExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return sdk.Permanent(errors.New("the store overwrote an object despite If-None-Match; " + needsConditionalWrites))
}

// Create implements [store.Store].
func (c *connection) Create(ctx context.Context, name string, data []byte) error {
	return c.create(ctx, ledgerFolder+name, data)
}

// Read implements [store.Store].
func (c *connection) Read(ctx context.Context, name string) ([]byte, error) {
	body, err := c.Open(ctx, ledgerFolder+name, 0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return data, c.explain("read "+ledgerFolder+name, err)
}

// List implements [store.Store].
//
// MinIO's listing is no snapshot: it reads the names, and then drops those that are
// gone. So it can miss both a checkpoint and the newer one that replaced it. A
// listing therefore counts only if no Delete has begun since before it did.
func (c *connection) List(ctx context.Context, folder string) ([]string, error) {
	for {
		var names []string
		if err := c.walk(ctx, ledgerFolder+folder+"/", func(name string, _ int64) { names = append(names, name) }); err != nil {
			return nil, err
		}
		generation, _, err := c.tokenAt(ctx, generationPath)
		if err != nil {
			return nil, err
		}
		if generation == c.generation {
			return names, nil
		}
		c.generation = generation
	}
}

// Delete implements [store.Store].
func (c *connection) Delete(ctx context.Context, names []string) error {
	if _, err := c.client.PutObject(ctx, c.put(generationPath, nil, rand.Text())); err != nil {
		return c.explain("write "+generationPath, err)
	}
	return forEach(ctx, names, func(ctx context.Context, _ int, name string) error { return c.remove(ctx, ledgerFolder+name) })
}

// Files implements [store.Store].
func (c *connection) Files(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, c.walk(ctx, "", func(path string, size int64) {
		if !strings.HasPrefix(path, ledgerFolder) {
			sizes[path] = size
		}
	})
}

// Open implements [store.Store].
func (c *connection) Open(ctx context.Context, path string, offset int64) (io.ReadCloser, error) {
	input := &s3.GetObjectInput{Bucket: &c.bucket, Key: c.key(path)}
	if offset > 0 {
		input.Range = new(fmt.Sprintf("bytes=%d-", offset))
	}
	object, err := c.client.GetObject(ctx, input)
	switch {
	case err == nil:
		return object.Body, nil
	case codeOf(err) == "NoSuchKey": // Any other 404, such as a gateway's, says nothing of the object.
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	case statusOf(err) == http.StatusRequestedRangeNotSatisfiable:
		return http.NoBody, nil
	}
	return nil, c.explain("read "+path, err)
}

// Remove implements [store.Store].
func (c *connection) Remove(ctx context.Context, paths []string) error {
	return forEach(ctx, paths, func(ctx context.Context, _ int, path string) error { return c.remove(ctx, path) })
}

// Mark implements [store.Store].
func (c *connection) Mark(ctx context.Context, paths []string) error {
	return forEach(ctx, paths, func(ctx context.Context, _ int, path string) error {
		if err := c.create(ctx, path, nil); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// key returns the key of a path in the table.
func (c *connection) key(path string) *string { return new(c.prefix + path) }

func (c *connection) create(ctx context.Context, path string, data []byte) error {
	token := rand.Text()
	input := c.put(path, data, token)
	input.IfNoneMatch = new("*")
	_, err := c.client.PutObject(ctx, input)
	if statusOf(err) != http.StatusPreconditionFailed {
		return c.explain("create "+path, err)
	}
	if found, _, err := c.tokenAt(ctx, path); err != nil || found == token {
		return err
	}
	return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
}

func (c *connection) put(path string, data []byte, token string) *s3.PutObjectInput {
	sum := md5.Sum(data)
	return &s3.PutObjectInput{
		Bucket: &c.bucket, Key: c.key(path), Metadata: map[string]string{tokenKey: token},
		Body: bytes.NewReader(data), ContentMD5: new(base64.StdEncoding.EncodeToString(sum[:])),
		ServerSideEncryption: c.Encryption.Type, SSEKMSKeyId: c.Encryption.KeyID, BucketKeyEnabled: c.Encryption.BucketKey,
	}
}

// tokenAt returns the token of the object at a path, if there is one.
func (c *connection) tokenAt(ctx context.Context, path string) (token string, exists bool, err error) {
	object, err := c.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &c.bucket, Key: c.key(path)})
	if statusOf(err) == http.StatusNotFound {
		return "", false, nil
	} else if err != nil {
		return "", false, c.explain("look for "+path, err)
	}
	return object.Metadata[tokenKey], true, nil
}

// remove does without DeleteObjects, on whose checksum the stores disagree.
func (c *connection) remove(ctx context.Context, path string) error {
	_, err := c.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &c.bucket, Key: c.key(path)})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return c.explain("delete "+path, err)
}

// walk visits each object whose path starts so, with the rest of its path. It passes
// over the markers that some tools make for folders.
func (c *connection) walk(ctx context.Context, start string, visit func(rest string, size int64)) error {
	action := "list " + c.prefix + start + "*"
	pages := s3.NewListObjectsV2Paginator(c.client, &s3.ListObjectsV2Input{
		Bucket: &c.bucket, Prefix: c.key(start), EncodingType: types.EncodingTypeUrl,
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return c.explain(action, err)
		}
		// To the SDK any page with status 200 is a listing, if only an empty one.
		if page.IsTruncated == nil || *page.IsTruncated && !pages.HasMorePages() {
			return fmt.Errorf("%s: the reply is not a listing; check that endpoint is the store's S3 address", action)
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if page.EncodingType == types.EncodingTypeUrl {
				if key, err = url.QueryUnescape(key); err != nil {
					return fmt.Errorf("%s: %w", action, err)
				}
			}
			if !strings.HasSuffix(key, "/") {
				visit(strings.TrimPrefix(key, c.prefix+start), aws.ToInt64(object.Size))
			}
		}
	}
	return nil
}

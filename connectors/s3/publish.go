package s3

import (
	"cmp"
	"context"
	"fmt"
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

// Publish implements [store.Store].
//
// Each publisher copies a file's pieces into a multipart upload of its own. Once the
// file is there, it deletes the pieces and then aborts every upload to the key. An
// upload that began before that is aborted, and a later one finds no pieces. So no
// publisher, however long it was paused, can bring back a file that a replay has
// removed. CopyObject takes fewer requests, but cannot be called off.
func (c *connection) Publish(ctx context.Context, files []store.File) error {
	handles := make([]store.Handle, len(files))
	for i, file := range files {
		if _, ok := ownerOf(file.Handle); !ok || !fs.ValidPath(file.Path) {
			return sdk.Permanent(fmt.Errorf("%q, staged as %q, is not a file of this table", file.Path, file.Handle))
		}
		handles[i] = file.Handle
	}
	staged, err := c.findPieces(ctx, handles)
	if err != nil {
		return err
	}
	found := make([]bool, len(files))
	err = forEach(ctx, files, func(ctx context.Context, i int, file store.File) (err error) {
		if found[i], err = c.place(ctx, file, staged[file.Handle]); err != nil {
			return err
		}
		if found[i] {
			if err := c.deletePieces(ctx, staged[file.Handle]); err != nil {
				return err
			}
		}
		return c.abortUploads(ctx, file.Path)
	})
	if err != nil {
		return err
	}
	var missing []store.File
	for i, file := range files {
		if !found[i] {
			missing = append(missing, file)
		}
	}
	if missing != nil {
		return &store.MissingError{Files: missing}
	}
	return nil
}

// place reports whether the file is now at its path.
func (c *connection) place(ctx context.Context, file store.File, all pieces) (found bool, err error) {
	var failure error
	if all.whole() {
		if failure = c.assemble(ctx, file, all); failure == nil {
			return true, nil
		}
	}
	// Stores answer a repeated or racing request in many ways, so the object decides.
	token, exists, err := c.tokenAt(ctx, file.Path)
	switch {
	case err != nil:
		return false, cmp.Or(failure, err)
	case failure == nil, codeOf(failure) == "NoSuchKey":
		return exists, nil // With pieces gone, the file may be a copy that the user put back.
	case token == string(file.Handle):
		return true, nil
	case exists && statusOf(failure) == http.StatusPreconditionFailed:
		tidy(ctx, func(ctx context.Context) error { return c.abortUploads(ctx, file.Path) })
		return false, sdk.Permanent(fmt.Errorf("%s is in the way of the file staged as %s; move it out of the table", file.Path, file.Handle))
	}
	return false, failure
}

// assemble makes a file from its pieces, within the store, unless its path is taken.
func (c *connection) assemble(ctx context.Context, file store.File, all pieces) error {
	key := c.key(file.Path)
	upload, err := c.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &c.bucket, Key: key, Metadata: map[string]string{tokenKey: string(file.Handle)},
		ServerSideEncryption: c.Encryption.Type, SSEKMSKeyId: c.Encryption.KeyID, BucketKeyEnabled: c.Encryption.BucketKey,
	})
	if err != nil {
		return c.explain("begin the upload of "+file.Path, err)
	}
	parts := make([]types.CompletedPart, len(all))
	err = forEach(ctx, parts, func(ctx context.Context, i int, _ types.CompletedPart) error {
		p, number := piece{file.Handle, i + 1, i+1 == len(all)}, new(int32(i+1))
		copied, err := c.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
			Bucket: &c.bucket, Key: key, UploadId: upload.UploadId, PartNumber: number, CopySource: c.copySource(p.path()),
		})
		if err != nil {
			return c.explain("copy "+p.path()+" to "+file.Path, err)
		}
		parts[i] = types.CompletedPart{PartNumber: number, ETag: cmp.Or(copied.CopyPartResult, new(types.CopyPartResult)).ETag}
		return nil
	})
	if err != nil {
		tidy(ctx, func(ctx context.Context) error { return c.abort(ctx, file.Path, upload.UploadId) })
		return err
	}
	// After a failure here the store may still be completing the upload, so it is
	// left for whoever publishes the file.
	_, err = c.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &c.bucket, Key: key, UploadId: upload.UploadId, IfNoneMatch: new("*"),
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return c.explain("complete the upload of "+file.Path, err)
}

func (c *connection) copySource(path string) *string {
	return new(strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(c.bucket + "/" + *c.key(path))))
}

// abortUploads aborts every upload to a path. MinIO can list uploads by a whole key,
// though not by a shorter prefix.
func (c *connection) abortUploads(ctx context.Context, path string) error {
	key := c.key(path)
	pages := s3.NewListMultipartUploadsPaginator(c.client, &s3.ListMultipartUploadsInput{Bucket: &c.bucket, Prefix: key})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return c.explain("list the uploads of "+path, err)
		}
		for _, upload := range page.Uploads {
			if aws.ToString(upload.Key) != *key {
				continue
			}
			if err := c.abort(ctx, path, upload.UploadId); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *connection) abort(ctx context.Context, path string, id *string) error {
	_, err := c.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &c.bucket, Key: c.key(path), UploadId: id})
	if codeOf(err) == "NoSuchUpload" {
		return nil
	}
	return c.explain("abort an upload of "+path, err)
}

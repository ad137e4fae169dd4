package s3

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// secondLookAfter allows for a store on which an upload that a rival is completing
// is gone before its object is there. To call it missing would stop the sink.
const secondLookAfter = time.Second

// Publish implements [store.Store].
func (c *connection) Publish(ctx context.Context, files []store.File) error {
	defer clear(c.fresh)
	missing, err := c.publishAll(ctx, files)
	if len(missing) > 0 {
		select {
		case <-time.After(secondLookAfter):
		case <-ctx.Done():
		}
		missing, err = c.publishAll(ctx, missing)
	}
	if len(missing) > 0 {
		return &store.MissingError{Files: missing}
	}
	return err
}

func (c *connection) publishAll(ctx context.Context, files []store.File) (missing []store.File, err error) {
	found := make([]bool, len(files))
	err = forEach(ctx, files, func(ctx context.Context, i int, file store.File) (err error) {
		found[i], err = c.publish(ctx, file)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		if !found[i] {
			missing = append(missing, file)
		}
	}
	return missing, nil
}

// publish reports whether the file is now at its path. The record of one that is
// not stays, for Staged to report as lost.
func (c *connection) publish(ctx context.Context, file store.File) (found bool, err error) {
	if _, ok := ownerOf(file.Handle); !ok || !fs.ValidPath(file.Path) {
		return false, sdk.Permanent(fmt.Errorf("%q, staged as %q, is not a file of this table", file.Path, file.Handle))
	}
	u, err := c.recall(ctx, file.Handle)
	if err != nil {
		return false, err
	}
	if u == nil {
		_, found, err = c.tokenAt(ctx, file.Path)
		return found, err
	}
	if refusal := c.complete(ctx, u); refusal != nil {
		// Stores answer a repeated or racing request in many ways, so the object decides.
		token, exists, err := c.tokenAt(ctx, file.Path)
		switch {
		case err != nil:
			return false, cmp.Or(unlessGone(refusal), err)
		case !exists:
			return false, unlessGone(refusal)
		case token == string(u.handle), isGone(refusal): // The user may have put a copy back.
		case statusOf(refusal) == http.StatusPreconditionFailed:
			return false, sdk.Permanent(fmt.Errorf("%s is in the way of the upload %s; move it out of the table", file.Path, u.handle))
		default:
			return false, refusal
		}
	}
	return true, c.deleteRecord(ctx, u)
}

func unlessGone(err error) error {
	if isGone(err) {
		return nil
	}
	return err
}

func (c *connection) complete(ctx context.Context, u *upload) (err error) {
	parts := u.parts
	if parts == nil {
		// All of them are there: a handle is known only once Stage has succeeded.
		if parts, err = c.listParts(ctx, u); err != nil {
			return err
		}
	}
	var whole types.CompletedMultipartUpload
	for _, part := range parts {
		whole.Parts = append(whole.Parts, *part)
	}
	_, err = c.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &c.bucket, Key: c.key(u.Path), UploadId: &u.ID, MultipartUpload: &whole, IfNoneMatch: new("*"),
	})
	return c.explain("complete the upload of "+u.Path, err)
}

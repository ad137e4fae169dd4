package s3

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	stagedFolder  = "staged"
	handleSuffix  = ".upload"
	recordVersion = 1
)

// upload is a staged file: a multipart upload to its final key, left incomplete.
//
// Not every store can list uploads by prefix, so each has a record, an object that
// is named by its handle. The record is written before the first part and deleted
// after the upload has ended. So a crash can leak an upload, but only an empty one.
type upload struct {
	record
	handle store.Handle
	parts  []*types.CompletedPart
}

type record struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	ID      string `json:"upload_id"`
}

func newUpload(owner int64, path string) *upload {
	return &upload{
		record: record{Version: recordVersion, Path: path},
		handle: store.Handle(fmt.Sprintf("%d-%s%s", owner, rand.Text(), handleSuffix)),
	}
}

// ownerOf reports false for a name that newUpload did not make.
func ownerOf(handle store.Handle) (int64, bool) {
	number, rest, _ := strings.Cut(string(handle), "-")
	owner, err := strconv.ParseInt(number, 10, 64)
	return owner, err == nil && strings.HasSuffix(rest, handleSuffix) && !strings.Contains(rest, "/")
}

func recordName(handle store.Handle) string { return stagedFolder + "/" + string(handle) }

// isGone reports whether an error says that an upload was completed or aborted.
func isGone(err error) bool { return codeOf(err) == "NoSuchUpload" }

// begin starts an upload, and records it.
func (c *connection) begin(ctx context.Context, u *upload) error {
	begun, err := c.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &c.bucket, Key: c.key(u.Path), Metadata: map[string]string{tokenKey: string(u.handle)},
		ServerSideEncryption: c.Encryption.Type, SSEKMSKeyId: c.Encryption.KeyID, BucketKeyEnabled: c.Encryption.BucketKey,
	})
	if err != nil {
		return c.explain("begin to upload "+u.Path, err)
	}
	u.ID = aws.ToString(begun.UploadId)
	data, err := json.Marshal(u.record)
	if err != nil {
		return err
	}
	return c.Create(ctx, recordName(u.handle), data)
}

// recall returns an upload, which may lack its parts, or nil if it has no record.
func (c *connection) recall(ctx context.Context, handle store.Handle) (*upload, error) {
	if u := c.fresh[handle]; u != nil {
		return u, nil
	}
	return c.readRecord(ctx, handle)
}

func (c *connection) readRecord(ctx context.Context, handle store.Handle) (*upload, error) {
	if _, ok := ownerOf(handle); !ok {
		return nil, nil
	}
	data, err := c.Read(ctx, recordName(handle))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	u := &upload{handle: handle}
	err = json.Unmarshal(data, &u.record)
	switch name := ledgerFolder + recordName(handle); {
	case u.Version > recordVersion:
		return nil, sdk.Permanent(fmt.Errorf("%s has version %d, and this release reads up to %d; upgrade Logchute", name, u.Version, recordVersion))
	case err != nil || u.Path == "" || u.ID == "":
		return nil, sdk.Permanent(fmt.Errorf("%s is damaged; restore it, or delete it to give up its upload", name))
	}
	return u, nil
}

// listParts asks the store for an upload's parts.
func (c *connection) listParts(ctx context.Context, u *upload) (parts []*types.CompletedPart, err error) {
	pages := s3.NewListPartsPaginator(c.client, &s3.ListPartsInput{Bucket: &c.bucket, Key: c.key(u.Path), UploadId: &u.ID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, c.explain("list the parts of "+u.Path, err)
		}
		for _, part := range page.Parts {
			parts = append(parts, &types.CompletedPart{PartNumber: part.PartNumber, ETag: part.ETag})
		}
	}
	return parts, nil
}

// Staged implements [store.Store].
func (c *connection) Staged(ctx context.Context) ([]store.Staged, error) {
	names, err := c.List(ctx, stagedFolder)
	if err != nil {
		return nil, err
	}
	staged := make([]store.Staged, len(names))
	err = forEach(ctx, names, func(ctx context.Context, i int, name string) error {
		u, err := c.readRecord(ctx, store.Handle(name))
		if u == nil {
			return err
		}
		if _, err = c.listParts(ctx, u); err != nil && !isGone(err) {
			return err
		}
		owner, _ := ownerOf(u.handle)
		staged[i] = store.Staged{Owner: owner, Handle: u.handle, Lost: isGone(err)}
		return nil
	})
	return slices.DeleteFunc(staged, func(file store.Staged) bool { return file.Handle == "" }), err
}

// Discard implements [store.Store].
func (c *connection) Discard(ctx context.Context, handles []store.Handle) error {
	defer clear(c.fresh)
	return forEach(ctx, handles, func(ctx context.Context, _ int, handle store.Handle) error {
		u, err := c.recall(ctx, handle)
		if u == nil {
			return err
		}
		return c.abort(ctx, u)
	})
}

func (c *connection) abort(ctx context.Context, u *upload) error {
	_, err := c.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &c.bucket, Key: c.key(u.Path), UploadId: &u.ID})
	if err != nil && !isGone(err) {
		return c.explain("abort the upload of "+u.Path, err)
	}
	return c.deleteRecord(ctx, u)
}

func (c *connection) deleteRecord(ctx context.Context, u *upload) error {
	return c.remove(ctx, ledgerFolder+recordName(u.handle))
}

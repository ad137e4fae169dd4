package s3

import (
	"errors"
	"io/fs"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/logchute/logchute/plugins/sdk"
)

// bucketName is wider than Amazon's present rule, for old buckets and other stores.
var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

var regionName = regexp.MustCompile(`^[A-Za-z0-9-]*$`)

func ownOptions() []sdk.Option {
	return []sdk.Option{
		{Name: "path", Type: sdk.String, Required: true, Doc: "The table, as s3://bucket/prefix. The bucket must exist."},
		{Name: "endpoint", Type: sdk.String, Doc: "The URL of a store other than Amazon's, such as http://127.0.0.1:9000."},
		{Name: "region", Type: sdk.String, Doc: "The bucket's region. By default, that of AWS_REGION or the AWS profile."},
		{Name: "path_style", Type: sdk.Bool, Default: "false", Doc: "Puts the bucket in the URL's path instead of its host name, as most other stores need."},
		{Name: "encryption", Type: sdk.Object, Doc: "Server-side encryption of all that is written. By default, the bucket's own setting.", Options: []sdk.Option{
			{
				Name: "type", Type: sdk.String, Required: true, Doc: "Whose key: the store's own, or one in KMS.",
				Choices: []string{string(types.ServerSideEncryptionAes256), string(types.ServerSideEncryptionAwsKms)},
			},
			{Name: "key_id", Type: sdk.String, Doc: "The id, ARN or alias of the KMS key. By default, the account's key for S3."},
			{Name: "bucket_key", Type: sdk.Bool, Default: "false", Doc: "Uses an S3 Bucket Key, which saves calls to KMS."},
		}},
		{Name: "timeout", Type: sdk.Duration, Default: "30s", Doc: "How long a request may go without sending or receiving a byte."},
	}
}

type options struct {
	Path       string        `json:"path"`
	Endpoint   string        `json:"endpoint"`
	Region     string        `json:"region"`
	PathStyle  bool          `json:"path_style"`
	Encryption encryption    `json:"encryption"`
	Timeout    time.Duration `json:"timeout"`
}

// encryption has nil for each header that is not to be sent.
type encryption struct {
	Type      types.ServerSideEncryption `json:"type"`
	KeyID     *string                    `json:"key_id"`
	BucketKey *bool                      `json:"bucket_key"`
}

// newTable returns a table even with an error, so that the other options can be
// checked. No error repeats a value, which may have a password in it by mistake.
func newTable(o options) (*table, error) {
	var mistakes []error
	require := func(holds bool, message string, path ...string) {
		if !holds {
			mistakes = append(mistakes, &sdk.OptionError{Path: path, Err: errors.New(message)})
		}
	}
	t := &table{options: o}

	rest, isS3 := strings.CutPrefix(o.Path, "s3://")
	t.bucket, t.prefix, _ = strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	if !isS3 || !bucketName.MatchString(t.bucket) {
		require(false, "want s3://bucket/prefix; a host goes in endpoint, and credentials in the environment or an AWS profile", "path")
	} else if t.prefix != "" {
		require(fs.ValidPath(t.prefix) && t.prefix != ".", "no part of the prefix may be empty, . or ..", "path")
		t.prefix += "/"
	}
	require(o.Endpoint == "" || isEndpoint(o.Endpoint), "want an http:// or https:// URL with no user, password or query, such as http://127.0.0.1:9000", "endpoint")
	require(regionName.MatchString(o.Region), "want a name such as eu-west-1", "region")
	require(o.Timeout > 0, "must be above zero", "timeout")

	e := &t.Encryption
	e.KeyID, e.BucketKey = unlessZero(e.KeyID), unlessZero(e.BucketKey)
	kms := e.Type == types.ServerSideEncryptionAwsKms
	require(kms || e.KeyID == nil, "needs type: aws:kms", "encryption", "key_id")
	require(kms || e.BucketKey == nil, "needs type: aws:kms", "encryption", "bucket_key")
	return t, errors.Join(mistakes...)
}

func isEndpoint(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(text, "?#")
}

func unlessZero[T comparable](value *T) *T {
	var zero T
	if value == nil || *value == zero {
		return nil
	}
	return value
}

func (t *table) location() string { return strings.TrimSuffix("s3://"+t.bucket+"/"+t.prefix, "/") }

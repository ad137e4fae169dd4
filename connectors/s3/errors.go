package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	needsConditionalWrites = "landing exactly once needs conditional writes, so upgrade the store or use another"
	shortenKey             = "shorten path, or the values of partition.fields"
)

// requestError is a failed request, told without the SDK's layers of context.
type requestError struct {
	action, diagnosis string
	err               error
}

func (e *requestError) Error() string {
	if e.diagnosis == "" {
		return e.action + ": " + detail(e.err)
	}
	return fmt.Sprintf("%s: %s (%s)", e.action, e.diagnosis, detail(e.err))
}

func (e *requestError) Unwrap() error { return e.err }

// explain names the cause of a failed request and the next step, and marks it as
// permanent if waiting cannot help. It returns nil for nil.
func (t *table) explain(action string, err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// Its text can quote what the command printed, which is a secret.
		return fmt.Errorf("%s: the credential_process of the AWS profile gave no credentials; run it by hand to see why", action)
	}
	diagnosis, permanent := t.diagnoseReply(err)
	if diagnosis == "" {
		diagnosis = t.diagnoseSilence(err)
	}
	err = &requestError{action, diagnosis, err}
	if permanent {
		return sdk.Permanent(err)
	}
	return err
}

// diagnoseReply knows the codes of Amazon S3, MinIO and Ceph. What it does not know
// is tried again, since stopping a sink is the greater harm.
func (t *table) diagnoseReply(err error) (diagnosis string, permanent bool) {
	code, status := codeOf(err), statusOf(err)
	is := func(codes ...string) bool { return slices.Contains(codes, code) }
	switch {
	case is("InvalidAccessKeyId", "InvalidClientTokenId"):
		return "the store does not know the access key; check AWS_ACCESS_KEY_ID or the AWS profile, and endpoint", true
	case is("SignatureDoesNotMatch"):
		return "the secret key is wrong; check AWS_SECRET_ACCESS_KEY or the AWS profile", true
	case is("InvalidToken", "InvalidTokenId"):
		return "the session token is wrong; check AWS_SESSION_TOKEN or the AWS profile", true
	case is("ExpiredToken", "TokenRefreshRequired"):
		return "the credentials have expired; renew them, and restart if they come from environment variables", false
	case is("RequestTimeTooSkewed"):
		return "this machine's clock is too far from the store's; set it", false
	case is("NoSuchBucket"):
		return fmt.Sprintf("the bucket %s does not exist; create it, or correct path", t.bucket), true
	case is("InvalidBucketName"):
		return fmt.Sprintf("the store allows no bucket named %s; correct path", t.bucket), true
	case is("AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException"), status == http.StatusMovedPermanently:
		return fmt.Sprintf("the bucket %s is in another region; set region to %s", t.bucket, regionOf(err)), true
	case is("QuotaExceeded", "XMinioAdminBucketQuotaExceeded"), status == http.StatusInsufficientStorage:
		return fmt.Sprintf("the bucket %s is over its quota, or the store is full; make room or raise the quota", t.bucket), false
	case strings.HasPrefix(strings.ToLower(code), "kms") && status < 500 && !is("KMS.ThrottlingException"):
		return "the KMS key cannot be used; check encryption.key_id, and that the key is enabled", true
	case status == http.StatusNotImplemented && t.Encryption.Type != "":
		return "the store lacks this kind of encryption, or conditional writes; try without encryption", true
	case status == http.StatusNotImplemented:
		return "the store does not support this request; " + needsConditionalWrites, true
	case status == http.StatusForbidden:
		return "permission is denied; allow these credentials the actions that docs/connectors/s3-sink.md lists", true
	case is("KeyTooLongError", "XMinioInvalidObjectName"):
		return "the store refuses this key; " + shortenKey, true
	case status >= 500, status == http.StatusTooManyRequests:
		return "the store is unavailable or overloaded", false
	}
	return "", false
}

// diagnoseSilence explains a request that got no reply.
func (t *table) diagnoseSilence(err error) string {
	if errors.Is(err, context.Canceled) {
		return ""
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the store's certificate is not trusted; check endpoint, or name its authority's certificate in AWS_CA_BUNDLE"
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && t.Endpoint != "" && strings.HasPrefix(dns.Name, t.bucket+".") {
		return "the bucket has no host name of its own; set path_style: true"
	}
	if _, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return "the store does not answer; check that it is up, and endpoint and the network"
	}
	return ""
}

// detail returns what the store or the network said.
func detail(err error) string {
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", statusOf(err), reply.ErrorCode(), reply.ErrorMessage()), ": ")
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return send.Err.Error()
	}
	return err.Error()
}

func codeOf(err error) string {
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		return reply.ErrorCode()
	}
	return ""
}

// statusOf returns the HTTP status of the reply, or 0 if there was none.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return reply.HTTPStatusCode()
	}
	return 0
}

func regionOf(err error) string {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if region := reply.Response.Header.Get("X-Amz-Bucket-Region"); region != "" {
			return region
		}
	}
	return "the bucket's"
}

package s3

import (
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	smithyhttp "github.com/aws/smithy-go/transport/http"
)

func openError(t *testing.T, table *table) error {
	c, err := table.open(t.Context())
	if err == nil {
		must(t, c.Close())
	}
	return err
}

func TestARefusalNamesItsCause(t *testing.T) {
	for _, c := range []struct {
		status    int
		code      string
		permanent bool
		text      string
	}{
		{403, "InvalidAccessKeyId", permanent, "does not know the access key"},
		{403, "SignatureDoesNotMatch", permanent, "secret key is wrong"},
		{400, "InvalidToken", permanent, "session token is wrong"},
		{400, "ExpiredToken", retriable, "credentials have expired"},
		{403, "RequestTimeTooSkewed", retriable, "clock"},
		{404, "NoSuchBucket", permanent, "the bucket lake does not exist; create it"},
		{400, "InvalidBucketName", permanent, "no bucket named lake"},
		{400, "AuthorizationHeaderMalformed", permanent, "in another region"},
		{403, "AccessDenied", permanent, "create _logchute/probe: permission is denied"},
		{403, "QuotaExceeded", retriable, "over its quota"},
		{400, "XMinioAdminBucketQuotaExceeded", retriable, "over its quota"},
		{507, "XMinioStorageFull", retriable, "store is full"},
		{400, "KMS.DisabledException", permanent, "encryption.key_id"},
		{400, "KMS.ThrottlingException", retriable, "400 KMS.ThrottlingException: No."},
		{501, "NotImplemented", permanent, "needs conditional writes"},
		{400, "KeyTooLongError", permanent, "shorten path"},
		{503, "SlowDown", retriable, "unavailable or overloaded (503 SlowDown: No.)"},
		{418, "Unheard", retriable, "418 Unheard: No."},
	} {
		t.Run(c.code, func(t *testing.T) {
			wantError(t, openError(t, scripted(t, refuse(c.status, c.code))), c.permanent, c.text)
		})
	}
}

func TestARedirectNamesTheRightRegion(t *testing.T) {
	table := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		refuse(http.StatusMovedPermanently, "PermanentRedirect")(w, r)
	})
	wantError(t, openError(t, table), permanent, "set region to eu-north-1")
}

func TestAStoreThatIgnoresConditionsIsRefused(t *testing.T) {
	table := scripted(t, func(http.ResponseWriter, *http.Request) {})
	for range 2 {
		wantError(t, openError(t, table), permanent, "overwrote an object despite If-None-Match")
	}
}

func TestMissingCredentialsStopOnlyASinkThatNeverHadAny(t *testing.T) {
	table := scripted(t, refuse(http.StatusTeapot, "Unreached"))
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantError(t, openError(t, table), permanent, "no AWS credentials were found; set AWS_ACCESS_KEY_ID")
	table.probed.Store(true)
	wantError(t, openError(t, table), retriable, "get AWS credentials")
}

func TestWhatACredentialProcessPrintsIsNotRepeated(t *testing.T) {
	table := scripted(t, refuse(http.StatusTeapot, "Unreached"))
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_CONFIG_FILE", tempFile(t, []byte("[default]\ncredential_process = echo "+secret+"\n")))
	wantError(t, openError(t, table), retriable, "credential_process")
}

func TestAnUnknownProfileIsNamed(t *testing.T) {
	table := scripted(t, refuse(http.StatusTeapot, "Unreached"))
	t.Setenv("AWS_PROFILE", "nobody")
	wantError(t, openError(t, table), permanent, "nobody")
}

func TestAmazonNeedsARegion(t *testing.T) {
	isolate(t)
	table, err := newTable(options{Path: "s3://lake", Timeout: time.Minute})
	must(t, err)
	_, err = table.connect(t.Context()) // This sends no request.
	wantError(t, err, permanent, "set region, or AWS_REGION")
}

func TestADroppedConnectionIsAnOutage(t *testing.T) {
	table := scripted(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantError(t, openError(t, table), retriable, "the store does not answer")
}

func TestAStalledReplyTimesOut(t *testing.T) {
	for name, start := range map[string]string{"in its headers": "", "in its body": "half"} {
		t.Run(name, func(t *testing.T) {
			table := scripted(t, func(w http.ResponseWriter, r *http.Request) {
				if start != "" {
					reply(w, start)
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
			})
			table.Timeout = 200 * time.Millisecond
			_, err := connect(t, table).Read(t.Context(), "f/a")
			wantError(t, err, retriable, "timeout")
		})
	}
}

func TestAPrivateAuthorityIsTrustedThroughTheBundle(t *testing.T) {
	table := scripted(t, nil)
	server := httptest.NewUnstartedServer(refuse(http.StatusNotFound, "NoSuchBucket"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	table.Endpoint = server.URL
	wantError(t, openError(t, table), retriable, "AWS_CA_BUNDLE")
	t.Setenv("AWS_CA_BUNDLE", tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	wantError(t, openError(t, table), permanent, "does not exist")
}

func TestABucketWithNoHostNameSuggestsPathStyle(t *testing.T) {
	unresolved := &smithyhttp.RequestSendError{Err: &net.DNSError{Name: "lake.store.invalid", IsNotFound: true}}
	wantError(t, scripted(t, nil).explain("list", unresolved), retriable, "set path_style: true")
}

// To take either for an empty ledger would land everything again.
func TestAGatewaysPageIsNeitherAListingNorAMissingObject(t *testing.T) {
	_, err := connect(t, scripted(t, func(w http.ResponseWriter, _ *http.Request) { reply(w, "<html>Welcome</html>") })).List(t.Context(), "f")
	wantError(t, err, retriable, "not a listing")
	_, err = connect(t, scripted(t, http.NotFound)).Read(t.Context(), "f/a")
	if wantError(t, err, retriable, "404"); errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%v passes for a missing object", err)
	}
}

func tempFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

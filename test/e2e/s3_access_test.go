//go:build integration

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// allowedOnly returns the variables for temporary credentials that have the manual's
// policy, less some of its actions.
func (s *s3Table) allowedOnly(without ...string) []string {
	manual, err := os.ReadFile("../../docs/connectors/s3-sink.md")
	check(s.t, err)
	policy := regexp.MustCompile("(?s)```json(.*?)```").FindStringSubmatch(string(manual))[1]
	policy = strings.NewReplacer("acme-lake", s.bucket, "warehouse/clicks/", s.prefix).Replace(policy)
	for _, action := range without {
		policy = strings.Replace(policy, action, "s3:GetObject", 1)
	}
	role, err := sts.NewFromConfig(s.config).AssumeRole(s.t.Context(), &sts.AssumeRoleInput{
		RoleArn: new("arn:minio:iam:::role/unused"), RoleSessionName: new("test"), Policy: &policy,
	})
	check(s.t, err)
	c := role.Credentials
	return []string{"AWS_ACCESS_KEY_ID=" + *c.AccessKeyId, "AWS_SECRET_ACCESS_KEY=" + *c.SecretAccessKey, "AWS_SESSION_TOKEN=" + *c.SessionToken}
}

func TestS3TheDocumentedPolicyIsEnough(t *testing.T) {
	t.Parallel()
	table := newS3Table(t)
	d := table.direct()
	d.env = append(d.env, table.allowedOnly()...)
	replayARange(t, d)
}

func TestS3ReadOnlyCredentialsVerifyButCannotLand(t *testing.T) {
	t.Parallel()
	table := newS3Table(t)
	d := table.direct()
	p := newProjectAt(t, d, topicAndSource+d.sink(1, "1h"))
	p.appendRecords(0, 100, event)
	p.once()
	p.destination.env = slices.Concat(d.env, table.allowedOnly("s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"))
	p.wantSound()
	p.succeed("schema", "pipeline.yaml", "--sink", "out")
	denied := p.run("--once")
	denied.wantFailure(`permission is denied`)
	for _, variable := range p.destination.env {
		name, value, _ := strings.Cut(variable, "=")
		if name != "AWS_REGION" && strings.Contains(denied.stderr.String()+denied.stdout.String(), value) {
			t.Errorf("%s was printed", name)
		}
	}
}

// setQuota calls MinIO's administration API. Zero is no quota.
func (s *s3Table) setQuota(bytes int) {
	body := fmt.Sprintf(`{"quota":%d,"quotatype":"hard"}`, bytes)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPut,
		"http://"+s.address+"/minio/admin/v3/set-bucket-quota?bucket="+s.bucket, strings.NewReader(body))
	check(s.t, err)
	keys, err := s.config.Credentials.Retrieve(s.t.Context())
	check(s.t, err)
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", hash)
	check(s.t, v4.NewSigner().SignHTTP(s.t.Context(), keys, request, hash, "s3", s.config.Region, time.Now()))
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		s.t.Fatalf("set the quota: %s", response.Status)
	}
}

func TestS3AFullQuotaIsNamedAndWaitedOut(t *testing.T) {
	t.Parallel()
	table := newS3Table(t)
	// The table has a bucket to itself, and is at its top.
	table.bucket, table.prefix = strings.ToLower(strings.TrimSuffix(table.prefix, "/")), ""
	_, err := table.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &table.bucket})
	check(t, err)
	table.setQuota(4 << 10)

	d := table.direct()
	p := newProjectAt(t, d, topicAndSource+d.sink(1, "200ms"))
	p.appendRecords(0, 5000, event)
	run := p.run()
	run.await(`will try again.*over its quota`)
	table.setQuota(0)
	eventually(t, "every record lands", func() bool { return len(p.column("n")) >= 5000 })
	run.signal(syscall.SIGTERM)
	run.summary()
	p.wantSound()
}

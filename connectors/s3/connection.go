package s3

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// requestsInFlight is how many requests one connection makes at once.
	requestsInFlight = 16
	// attempts and firstPause ride out a throttled or dropped request, which would
	// otherwise cost a whole commit. An outage is for the runtime to wait out.
	attempts   = 5
	firstPause = 50 * time.Millisecond
	// anyRegion signs requests to stores that have no regions.
	anyRegion = "us-east-1"
)

// connection is a [store.Store].
type connection struct {
	*table
	client *s3.Client
	http   *http.Client
	// generation is the token last seen at generationPath.
	generation string
}

// connect reads the AWS configuration anew, so that a task that is opened again
// after an error finds credentials that were replaced meanwhile.
func (t *table) connect(ctx context.Context) (*connection, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(t.Region),
		config.WithLogger(logging.Nop{}),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // The other modes replace the dialer.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(t.configureTransport)),
	)
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("the AWS configuration cannot be read; check AWS_PROFILE and the files in ~/.aws: %w", err))
	}
	c := &connection{table: t, http: &http.Client{
		// The configuration has added AWS_CA_BUNDLE to the transport.
		Transport:     cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.client = s3.NewFromConfig(cfg, c.configureClient)
	if c.client.Options().Region == "" {
		return nil, sdk.Permanent(errors.New("the bucket's region is not known; set region, or AWS_REGION"))
	}
	if err := t.findCredentials(ctx, cfg.Credentials); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *connection) configureClient(o *s3.Options) {
	if c.Endpoint != "" {
		o.BaseEndpoint = &c.Endpoint
	}
	if o.Region == "" && o.BaseEndpoint != nil {
		o.Region = anyRegion
	}
	o.UsePathStyle = c.PathStyle
	o.HTTPClient = c.http
	// Not every store knows the newer checksums. Content-MD5 guards what is written.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Retryer = retry.AddWithErrorCodes(retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return rand.N(firstPause << min(attempt, attempts)), nil
		})
	}), "ConditionalRequestConflict")
}

func (t *table) findCredentials(ctx context.Context, provider aws.CredentialsProvider) error {
	_, err := provider.Retrieve(ctx)
	if err == nil {
		return nil
	}
	// An instance's role is the chain's last resort. If it has served before, it is
	// only away.
	if aws.IsCredentialsProvider(provider, (*ec2rolecreds.Provider)(nil)) && !t.probed.Load() && ctx.Err() == nil {
		return sdk.Permanent(fmt.Errorf("no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine a role: %w", err))
	}
	return t.explain("get AWS credentials", err)
}

func (t *table) configureTransport(transport *http.Transport) {
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = requestsInFlight, requestsInFlight
	transport.IdleConnTimeout = t.Timeout / 2
	transport.ForceAttemptHTTP2 = false // One request's traffic would hide another's stall.
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: t.Timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn, t.Timeout}, nil
	}
}

// impatientConn fails once nothing has moved, in either direction, for a while.
// Unlike a deadline for the whole request, that suits any size and any bandwidth.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Close implements [store.Store].
func (c *connection) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// forEach calls do for several items at once, until one fails.
func forEach[T any](ctx context.Context, items []T, do func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsInFlight)
	for i, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i, item)
		})
	}
	return group.Wait()
}

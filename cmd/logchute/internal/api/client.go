package api

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/logchute/logchute/connect"
)

// Client asks one process.
type Client struct {
	// URL is a scheme and a host.
	URL string
	// Token may be empty, and TLS nil.
	Token string
	TLS   *tls.Config
}

// ErrToken is wrapped by the error for a token that is missing or wrong.
var ErrToken = errors.New("not let in")

// Status asks how the process is doing.
func (c Client) Status(ctx context.Context) (status Status, err error) {
	if err = c.ask(ctx, http.MethodGet, "/api/v1/status", 5*time.Second, &status); err == nil && status.Started.IsZero() {
		err = fmt.Errorf("%s answers, but not as logchute does; name the process with --data-dir or --http", c.URL)
	}
	return status, err
}

// Control has a connector pause, resume or restart, and returns how it is doing then.
func (c Client) Control(ctx context.Context, pipeline, connector, verb string) (status connect.ConnectorStatus, err error) {
	path := fmt.Sprintf("/api/v1/pipelines/%s/connectors/%s/%s", url.PathEscape(pipeline), url.PathEscape(connector), verb)
	err = c.ask(ctx, http.MethodPost, path, 2*controlPatience, &status)
	return status, err
}

func (c Client) ask(ctx context.Context, method, path string, patience time.Duration, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, nil)
	if err != nil {
		return err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	// With no proxy and no redirect, the token goes only where it was told to.
	client := http.Client{
		Transport: &http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true}, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok && failed.Timeout() {
		return fmt.Errorf("%s did not answer within %s; the process may be frozen or overloaded", c.URL, patience)
	} else if ok {
		return fmt.Errorf("ask %s: %w", c.URL, failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()

	var refusal failure
	switch body := json.NewDecoder(io.LimitReader(response.Body, 64<<20)); {
	case response.StatusCode < http.StatusMultipleChoices && body.Decode(answer) == nil:
		return nil
	case body.Decode(&refusal) != nil || refusal.Error == "":
		return fmt.Errorf("%s answers %s, but not as logchute does; check the address, and whether it is http:// or https://", c.URL, response.Status)
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w at %s: %s", ErrToken, c.URL, refusal.Error)
	}
	return errors.New(refusal.Error)
}

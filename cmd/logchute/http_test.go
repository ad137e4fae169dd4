package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/logchute/logchute/internal/logclient"
)

// Nothing is bound here, so that no test listens off loopback.
func TestHTTPNeedsATokenOffLoopback(t *testing.T) {
	for _, c := range []struct {
		http, token     string
		insecure, needs bool
		url, refusal    string
	}{
		{url: "http://127.0.0.1:9090"},
		{http: "[::1]:80", url: "http://[::1]:80"},
		{http: "http://localhost:80/", token: "t", needs: true, url: "http://localhost:80"},
		{http: ":80", token: "t", needs: true, url: "http://127.0.0.1:80"},
		{http: "0.0.0.0:80", insecure: true, needs: true, url: "http://127.0.0.1:80"},
		{http: "192.0.2.1:80", insecure: true, needs: true, url: "http://192.0.2.1:80"},
		{http: "0.0.0.0:80", refusal: "needs a token"},
		{http: "log1.example:80", refusal: "needs a token"},
		{http: "https://localhost:80", refusal: "needs a certificate"},
		{http: "ftp://localhost:80", refusal: "write HOST:PORT"},
		{http: "9090", refusal: "write HOST:PORT"},
		{token: "two words", refusal: "one word"},
		{token: " ", refusal: "one word"},
	} {
		t.Setenv(tokenVariable, c.token)
		flags := &serverFlags{http: c.http, insecure: c.insecure}
		plan, err := flags.planHTTP(slog.New(slog.DiscardHandler))
		if err != nil || c.refusal != "" {
			if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%+v: got %v", c, err)
			}
		} else if needs := (&monitor{flags: flags, plan: plan}).needsToken(logclient.Access{}); needs != c.needs || plan.url() != c.url {
			t.Errorf("%+v: got %s, and a token needed: %t", c, plan.url(), needs)
		}
	}
}

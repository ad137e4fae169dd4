package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var served = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func openServer(loopback bool, tokens ...string) *Server {
	s := NewServer(Config{Loopback: loopback, Pages: served})
	s.Open(Process{Tokens: tokens, Metrics: served, Console: served})
	return s
}

// send takes a method and a path, and headers as "Name: value".
func send(s *Server, line string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:9090"+path, nil)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	response := httptest.NewRecorder()
	s.ServeHTTP(response, request)
	return response
}

var guarded = []string{
	"GET /metrics", "GET /api/v1/status", "GET /api/v1/pipelines", "GET /api/v1/pipelines/p", "GET /api/v1/pipelines/p/connectors/c",
	"POST /api/v1/pipelines/p/connectors/c/pause", "POST /api/v1/pipelines/p/connectors/c/resume", "POST /api/v1/pipelines/p/connectors/c/restart",
	"GET /api/v1/topics/t/records", "GET /api/v1/pipelines/p/connectors/c/table", "DELETE /api/v1/pipelines", "GET /api/v2/anything",
}

func TestEveryRouteWithDataRefusesStrangers(t *testing.T) {
	const right = "Authorization: Bearer sesame"
	home, locked, exposed := openServer(true), openServer(true, "sesame"), openServer(false, "sesame")
	for _, c := range []struct {
		server  *Server
		headers []string
		want    int
	}{
		{exposed, nil, 401},
		{exposed, []string{"Host: localhost"}, 401},
		{exposed, []string{"Authorization: Bearer sesam"}, 401},
		{exposed, []string{"Authorization: Basic sesame"}, 401},
		{exposed, []string{right, "Origin: https://other.example"}, 403},
		{openServer(false), nil, 401},
		{openServer(false, ""), []string{"Authorization: Bearer "}, 401},
		{locked, nil, 401},
		{locked, []string{right, "Host: other.example"}, 403},
		{home, []string{"Host: other.example:9090"}, 403},
		{home, []string{"Host: localhost.other.example"}, 403},
		{home, []string{"Host: 127.0.0.1.other.example:9090"}, 403},
		{home, []string{"Host: other.example:9090", "Origin: http://other.example:9090", "Sec-Fetch-Site: same-origin"}, 403},
		{home, []string{"Origin: https://other.example"}, 403},
		{home, []string{"Origin: http://127.0.0.1:3000"}, 403},
		{home, []string{"Origin: null"}, 403},
		{home, []string{"Sec-Fetch-Site: cross-site"}, 403},
		{home, []string{"Sec-Fetch-Site: same-site"}, 403},
		{NewServer(Config{Loopback: true}), nil, 503},
	} {
		for _, route := range guarded {
			got := send(c.server, route, c.headers...)
			if body := got.Body.String(); got.Code != c.want || !strings.HasPrefix(body, `{"error":`) || strings.Contains(body, "sesam") {
				t.Errorf("%s with %q: got %d %s; want %d", route, c.headers, got.Code, body, c.want)
			}
		}
	}
}

func TestItsOwnPagesAndPlainClientsAreLetIn(t *testing.T) {
	home, exposed := openServer(true), openServer(false, "other", "sesame")
	for _, c := range []struct {
		server  *Server
		headers []string
	}{
		{home, nil},
		{home, []string{"Host: localhost:8000", "Origin: http://localhost:8000"}}, // through a tunnel
		{home, []string{"Host: [::1]:9090", "Sec-Fetch-Site: none"}},
		{home, []string{"Origin: https://proxy.example", "Sec-Fetch-Site: same-origin"}},
		{exposed, []string{"Host: log1.example:9090", "Authorization: bearer sesame"}},
	} {
		for _, route := range []string{"GET /metrics", "GET /api/v1/pipelines", "GET /api/v1/topics", "GET /"} {
			if got := send(c.server, route, c.headers...); got.Code != http.StatusOK {
				t.Errorf("%s with %q: got %d %s", route, c.headers, got.Code, got.Body)
			}
		}
	}
}

func TestHealthAndPagesNeedNoToken(t *testing.T) {
	for _, loopback := range []bool{true, false} {
		s := NewServer(Config{Loopback: loopback, Pages: served})
		if got := send(s, "GET /healthz", "Host: balancer.example"); got.Code != http.StatusOK || got.Body.String() != "ok\n" {
			t.Errorf("/healthz: got %d %s", got.Code, got.Body)
		}
		if got := send(s, "GET /readyz"); got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "starting") {
			t.Errorf("/readyz: got %d %s", got.Code, got.Body)
		}
		s.Stopping()
		if got := send(s, "GET /readyz"); got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "stopping") {
			t.Errorf("/readyz: got %d %s", got.Code, got.Body)
		}
		got := send(s, "GET /", "Sec-Fetch-Site: cross-site") // as from a link
		if got.Code != http.StatusOK || !strings.Contains(got.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("/: got %d %v", got.Code, got.Header())
		}
	}
}

func TestAGetChangesNothing(t *testing.T) {
	got := send(openServer(true), "GET /api/v1/pipelines/p/connectors/c/pause")
	if got.Code != http.StatusMethodNotAllowed || got.Header().Get("Allow") != "POST" {
		t.Errorf("got %d %v", got.Code, got.Header())
	}
}

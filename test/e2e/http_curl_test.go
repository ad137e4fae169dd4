//go:build integration

package e2e

import (
	"strings"
	"testing"
)

func TestCurlFeedsTheShippedHTTPPipeline(t *testing.T) {
	p := shippedProject(t)
	run := p.start("run", "pipelines/http.yaml", "--json")
	address := run.listening("http")
	for _, test := range []struct {
		input string
		args  []string
		want  string
	}{
		{"", []string{"--data-binary", "@examples/orders.jsonl"}, `{"records":300}` + "\n200"},
		{"", []string{"--json", `{"n": 1}`}, `{"records":1}` + "\n200"},
		{"[\n {\"n\": 2},\n {\"n\": 3}\n]\n", []string{"--data", "@-"}, `{"records":2}` + "\n200"},
		{"{\"n\": 4}\r\n{\"n\": 5}\r\n", []string{"--request", "POST", "--upload-file", "-"}, `{"records":2}` + "\n200"},
		{p.client(`{"n": 6}`, "gzip"), []string{"--data-binary", "@-", "--header", "Content-Encoding: gzip"}, `{"records":1}` + "\n200"},
		{"", []string{"--data", "@examples/orders.jsonl"}, `curl keeps line ends only with --data-binary"}` + "\n400"},
		{strings.Repeat("{}\n", 6<<20), []string{"--data-binary", "@-"}, `max_body"}` + "\n413"},
	} {
		if got := p.curl(test.input, address, test.args...); !strings.HasSuffix(got, test.want) {
			t.Errorf("curl %q printed %q; want %q", test.args, got, test.want)
		}
	}
	p.wantLandedBy(run, "pipelines/http.yaml", 306)
}

func TestCurlNeedsTheToken(t *testing.T) {
	p := newProject(t, `{name: p, sources: [{name: in, type: http, listen: "127.0.0.1:0", token: s3cret, topic: t}]}`)
	run := p.run()
	for token, status := range map[string]string{"s3cret": "200", "guess": "401"} {
		if got := p.curl("", run.listening("http"), "--oauth2-bearer", token, "--json", "{}"); !strings.HasSuffix(got, status) {
			t.Errorf("with the token %s, curl printed %q; want %s", token, got, status)
		}
	}
	if strings.Contains(run.stderr.String(), "s3cret") {
		t.Error("the token is in the log")
	}
}

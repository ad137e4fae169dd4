package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
)

// canary is part of every secret here.
const canary = "kanarienvogel"

// Each connector with a secret fails, but for web and lake.
const secretivePipeline = `
name: p
sources:
  - {name: web, type: http, listen: "%[1]s", token: "${TOKEN}", topic: t}
  - {name: cdc, type: postgres, url: "postgres://ada:${PASSWORD}@%[2]s/db?sslmode=disable", tables: [a], slot: s, topic: t}
  - {name: poll, type: sql, url: "postgres://ada@%[2]s/db?password=${PASSWORD}&sslpassword=${PASSWORD}", table: a, increasing: id, topic: t}
  - {name: unusable, type: sql, url: "postgres://ada:${PASSWORD}@%[2]s/db?sslmode=no&sslpassword=${PASSWORD}", table: a, increasing: id, topic: t}
  - {name: maria, type: sql, url: "mysql://ada:` + canary + `@%[2]s/db", table: a, increasing: id, topic: t}
  - {name: mirror, type: kafka, brokers: ["%[3]s"], topics: [t], sasl: {mechanism: PLAIN, user: ada, password: "${TOKEN}"}, topic: t}
sinks:
  - {name: lake, type: parquet, topics: [t], path: table, flush: {every: 10ms}}
  - {name: bucket, type: s3, topics: [t], path: "s3://lake/t", endpoint: "%[4]s", region: r, path_style: true}
`

// hangingUp returns the address of a server that closes each connection.
func hangingUp(t *testing.T) string {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ConnState = func(conn net.Conn, _ http.ConnState) { conn.Close() }
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestNoSecretReachesALogAnErrorTheAPIOrTheDisk(t *testing.T) {
	t.Parallel()
	// S3 too repeats a request's token and signature when it refuses one.
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>SignatureDoesNotMatch</Code><Message>No.</Message><CanonicalRequest>%v</CanonicalRequest></Error>", r.Header)
	}))
	defer store.Close()

	p := newProject(t, "")
	p.destination.env = []string{
		"TOKEN=token-" + canary, "PASSWORD=password-" + canary, "LOGCHUTE_PASSWORD=worker-" + canary, "LOGCHUTE_LOG_LEVEL=debug",
		"LOGCHUTE_HTTP_TOKEN=http-" + canary, "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key-" + canary, "AWS_SESSION_TOKEN=session-" + canary,
	}
	broker := p.start("broker", "--auth", "--data-dir", "broker")
	brokers := broker.await(`broker is serving.*?(127\.0\.0\.1:\d+)`)
	seen := map[string]string{}
	finish := func(command *process) {
		command.exitCode()
		seen[strings.Join(command.cmd.Args[1:], " ")] = command.stdout.String() + command.stderr.String()
	}
	finish(p.startProgram("/bin/sh", "-c", `echo "$LOGCHUTE_PASSWORD" | "$0" user add ada --admin --data-dir broker`, binary))

	web := loopback(freePorts(1))
	p.setPipeline(fmt.Sprintf(secretivePipeline, web, hangingUp(t), brokers, store.URL))
	ada := []string{"--brokers", brokers, "--user", "ada"}
	worker := p.run(append(ada, "--http", "127.0.0.1:0")...)
	api := "http://" + worker.await(`serving HTTP" address=(\S+)`)
	for _, name := range []string{"cdc", "poll", "unusable", "maria", "mirror", "bucket"} {
		worker.await(`level=(?:WARN|ERROR).*\b` + name + `\b`)
	}

	ask := func(method, url, token string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(event(0)))
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		check(t, err)
		seen[url] += fmt.Sprint(response.Header) + string(body)
		return response.StatusCode
	}
	eventually(t, "a wrong token is refused", func() bool { return ask("POST", "http://"+web, "wrong-"+canary) == http.StatusUnauthorized })
	eventually(t, "a record is taken", func() bool { return ask("POST", "http://"+web, "token-"+canary)/100 == 2 })
	eventually(t, "it has landed", func() bool { return len(p.column("n")) > 0 })
	eventually(t, "the worker is ready", func() bool { return ask("GET", api+"/readyz", "") == http.StatusOK })
	if code := ask("GET", api+"/api/v1/status", "wrong-"+canary); code != http.StatusUnauthorized {
		t.Errorf("a wrong token got status %d", code)
	}
	const connector = "/api/v1/pipelines/p/connectors/"
	for _, path := range []string{
		"/metrics", "/api/v1/status", "/api/v1/pipelines", "/api/v1/cluster", "/api/v1/groups", "/api/v1/topics/t/records",
		connector + "cdc", connector + "mirror", connector + "lake/table", connector + "lake/replay-plan?from=earliest", connector + "bucket/table",
	} {
		if code := ask("GET", api+path, "http-"+canary); code != http.StatusOK && !strings.Contains(path, "bucket") {
			t.Errorf("%s: status %d: %s", path, code, seen[api+path])
		}
	}
	finish(p.start("status", "--json", "--http", api))
	finish(p.start("validate", "pipeline.yaml"))
	finish(p.start("schema", "pipeline.yaml", "--sink", "bucket"))
	finish(p.start(append([]string{"verify", "pipeline.yaml"}, ada...)...))
	for _, server := range []*process{worker, broker} {
		server.signal(syscall.SIGTERM)
		finish(server)
	}

	check(t, fs.WalkDir(os.DirFS(p.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && path != "pipeline.yaml" {
			var data []byte
			data, err = os.ReadFile(p.path(path))
			seen[path] = string(data)
		}
		return err
	}))
	for where, text := range seen {
		for _, form := range []string{canary, base64.RawStdEncoding.EncodeToString([]byte("worker-" + canary))[:24]} {
			if before, _, found := strings.Cut(text, form); found {
				t.Errorf("a secret is in %s, after %q", where, before[max(0, len(before)-200):])
			}
		}
	}
}

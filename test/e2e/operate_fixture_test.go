package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/logchute/logchute/connect"
)

// operated is a process that serves HTTP.
type operated struct {
	*process
	url, token string
	client     *http.Client
}

// operate starts `run` or `broker` with HTTP on a free port, and waits until it is ready.
func (p *project) operate(args ...string) *operated {
	o := operating(p.start(append(args, "--http", "127.0.0.1:0")...))
	o.awaitCode("/readyz", http.StatusOK)
	return o
}

func operating(p *process) *operated {
	return &operated{process: p, url: p.await(`serving HTTP.*?(https?://127\.0\.0\.1:\d+)`), client: http.DefaultClient}
}

func (o *operated) ask(method, path string) (code int, body string) {
	o.t.Helper()
	request, err := http.NewRequestWithContext(o.t.Context(), method, o.url+path, nil)
	check(o.t, err)
	if o.token != "" {
		request.Header.Set("Authorization", "Bearer "+o.token)
	}
	response, err := o.client.Do(request)
	check(o.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(o.t, err)
	return response.StatusCode, string(text)
}

func (o *operated) want(method, path string, wanted int) string {
	o.t.Helper()
	code, body := o.ask(method, path)
	if code != wanted {
		o.t.Fatalf("%s %s: got %d %s; want %d", method, path, code, body, wanted)
	}
	return body
}

func (o *operated) awaitCode(path string, wanted int) {
	o.t.Helper()
	eventually(o.t, path+" answers "+strconv.Itoa(wanted), func() bool {
		code, _ := o.ask("GET", path)
		return code == wanted
	})
}

const connectorRoute = "/api/v1/pipelines/p/connectors/"

func (o *operated) connector(name string) (status connect.ConnectorStatus) {
	o.t.Helper()
	check(o.t, json.Unmarshal([]byte(o.want("GET", connectorRoute+name, http.StatusOK)), &status))
	return status
}

func (o *operated) awaitState(name string, want connect.State) {
	o.t.Helper()
	eventually(o.t, name+" is "+string(want), func() bool { return o.connector(name).State == want })
}

// order has a connector pause, resume or restart.
func (o *operated) order(name, verb string) {
	o.t.Helper()
	if code, body := o.ask("POST", connectorRoute+name+"/"+verb); code != http.StatusOK && code != http.StatusAccepted {
		o.t.Fatalf("%s %s: got %d %s", verb, name, code, body)
	}
}

// awaitMetrics waits until one scrape has all the lines.
func (o *operated) awaitMetrics(lines ...string) {
	o.t.Helper()
	eventually(o.t, "/metrics has "+strings.Join(lines, "\n"), func() bool {
		scrape := o.want("GET", "/metrics", http.StatusOK)
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(scrape, "\n"+line+"\n") })
	})
}

// reload sends SIGHUP, calls meanwhile, and returns why the files were refused, if they were.
func (o *operated) reload(meanwhile func()) string {
	o.t.Helper()
	last := func() (status struct{ Reload struct{ Time, Error string } }) {
		check(o.t, json.Unmarshal([]byte(o.want("GET", "/api/v1/status", http.StatusOK)), &status))
		return status
	}
	before := last()
	o.signal(syscall.SIGHUP)
	if meanwhile != nil {
		meanwhile()
	}
	eventually(o.t, "the reload is over", func() bool { return last() != before })
	return last().Reload.Error
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// postBody returns the status and text of the reply, as an error unless it is 200.
func postBody(address, body string) error {
	response, err := http.Post("http://"+address, "application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reason, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%d %s", response.StatusCode, reason)
	}
	return nil
}

func postEvents(address string, from, to int) error {
	var body strings.Builder
	for i := from; i < to; i++ {
		body.WriteString(event(i) + "\n")
	}
	return postBody(address, body.String())
}

func TestHTTPKillsLoseNothingThatWasAnswered(t *testing.T) {
	t.Parallel()
	stopWhileSending(t, `{name: in, type: http, listen: "127.0.0.1:0", topic: t, key: user}`, "http", postEvents)
}

func TestHTTPConfirmsNothingWhileTheLogIsFrozen(t *testing.T) {
	t.Parallel()
	p := newProject(t, `{name: p, sources: [{name: in, type: http, listen: "127.0.0.1:0", topic: t, timeout: 500ms}]}`)
	broker := p.start("broker")
	address := p.run("--brokers", broker.brokerAddress(), "--data-dir", "worker").listening("http")
	taken := func() bool { return postEvents(address, 0, 1) == nil }
	eventually(t, "a request is taken", taken)

	broker.signal(syscall.SIGSTOP)
	var refusal error
	eventually(t, "a request is refused", func() bool { refusal = postEvents(address, 1, 2); return refusal != nil })
	if text := refusal.Error(); !strings.HasPrefix(text, "503") && !strings.HasPrefix(text, "429") || taken() {
		t.Errorf("with the broker frozen, a request got %v; want it and the next told to try again", refusal)
	}
	broker.signal(syscall.SIGCONT)
	eventually(t, "a request is taken again", taken)
}

func TestHTTPOutlivesARecordThatTheTopicCannotTake(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
name: p
topics: {t: {config: {cleanup.policy: compact}}}
sources: [{name: in, type: http, listen: "127.0.0.1:0", topic: t, key: user}]`)
	run := p.run()
	address := run.listening("http")
	check(t, postBody(address, `{"n": "it has no key"}`))
	check(t, postEvents(address, 0, 1))
	for topic, want := range map[string]string{"p.in.dead": `{"n": "it has no key"}`, "t": event(0)} {
		if got := p.succeed("consume", topic, "--from", "earliest", "--once", "--brokers", run.brokerAddress()); got != want+"\n" {
			t.Errorf("topic %s has %q; want %q", topic, got, want)
		}
	}
}

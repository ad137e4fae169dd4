package http

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Many clients, Python's among them, read nothing until they have sent everything.
func TestARefusalReachesASenderThatIsStillWriting(t *testing.T) {
	r := newRig(t, func(o *options) { o.Token = new("s3cret") })
	const token = "Authorization: Bearer s3cret\r\n"
	body := strings.Repeat(" ", 24<<20) // More than the sockets hold.
	whole := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
	chunks := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	for name, test := range map[string]struct {
		headers, rest string
		status        int
	}{
		"no token":           {"", whole, 401},
		"too long":           {token, whole, 413},
		"too many chunks":    {token, chunks, 413},
		"an encoding":        {token + "Content-Encoding: br\r\n", whole, 415},
		"not waiting":        {token + "Expect: 100-continue\r\n", whole, 413},
		"waiting to be told": {token + "Expect: 100-continue\r\n", strings.TrimRight(whole, " "), 413},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.address.String())
			check(t, err)
			defer conn.Close()
			check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\n"+test.headers+test.rest)
			check(t, err)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check(t, err)
			defer response.Body.Close()
			reason, err := io.ReadAll(response.Body)
			check(t, err)
			if response.StatusCode != test.status || !strings.HasPrefix(string(reason), `{"error":`) || !response.Close {
				t.Errorf("the reply is %d %q, closing %t; want %d, closing", response.StatusCode, reason, response.Close, test.status)
			}
			r.wantAllRoomFree()
		})
	}
}

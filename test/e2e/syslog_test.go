package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"
)

// sendSyslog sends numbers in both framings, and returns nil if the source then
// closes the connection in good order.
func sendSyslog(address string, from, to int) error {
	var stream bytes.Buffer
	for i := from; i < to; i++ {
		if message := fmt.Sprint("<13>1 2026-01-01T09:30:00Z host app - - - ", i); i%2 == 0 {
			fmt.Fprint(&stream, len(message), " ", message)
		} else {
			fmt.Fprintln(&stream, message)
		}
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err = stream.WriteTo(conn); err == nil {
		err = conn.(*net.TCPConn).CloseWrite()
	}
	if err == nil {
		_, err = io.ReadAll(conn)
	}
	return err
}

func TestSyslogKillsLoseNothingOfAConnectionThatClosedWell(t *testing.T) {
	t.Parallel()
	const source = `{name: in, type: syslog, listen: "127.0.0.1:0", topic: t, transforms: [set: {n: "int(message)", ts: time}]}`
	stopWhileSending(t, source, "tcp", sendSyslog)
}

// Package syslog is the source that listens for RFC 3164 and RFC 5424 messages
// over UDP and TCP, and makes each a JSON record.
//
// Syslog has no acknowledgement. The nearest thing is how a TCP connection ends,
// so the source closes one in good order only once all that it carried is
// durable. Any other end, the process's death too, is a reset.
//
// Of Logchute the package imports only plugins/sdk.
package syslog

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"
	_ "time/tzdata" // A zone must mean the same on a host that has no zone files.

	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `syslog` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "syslog",
			Summary: "Listens for RFC 3164 and RFC 5424 messages over UDP and TCP.",
			Options: []sdk.Option{
				{Name: "listen", Type: sdk.String, Default: "127.0.0.1:5514", Doc: "The IP address and port to bind. One that is not loopback needs insecure."},
				{Name: "protocol", Type: sdk.String, Default: "both", Choices: []string{"udp", "tcp", "both"}, Doc: "What to listen for on that port."},
				{Name: "insecure", Type: sdk.Bool, Default: "false", Doc: "Lets anyone who can reach the address write to the topic."},
				{Name: "zone", Type: sdk.String, Default: "Local", Doc: "The time zone of RFC 3164 times, which name none. Local is this host's."},
				{Name: "max_message", Type: sdk.Size, Default: "64KiB", Doc: "The longest message. A longer one goes to the dead letters."},
			},
		},
		Local:    true,
		Delivery: sdk.AtMostOnce,
		New:      newSource,
	}
}

type source struct {
	address    netip.AddrPort
	protocol   string
	zone       *time.Location
	maxMessage int
}

func newSource(config sdk.Config) (sdk.Source, error) {
	var options struct {
		Listen     string `json:"listen"`
		Protocol   string `json:"protocol"`
		Insecure   bool   `json:"insecure"`
		Zone       string `json:"zone"`
		MaxMessage int    `json:"max_message"`
	}
	err := config.Decode(&options)
	if err != nil {
		return nil, err
	}
	s := &source{protocol: options.Protocol, maxMessage: options.MaxMessage}
	var mistakes []error
	blame := func(option string, err error) {
		mistakes = append(mistakes, &sdk.OptionError{Path: []string{option}, Err: err})
	}
	switch s.address, err = netip.ParseAddrPort(strings.Replace(options.Listen, "localhost:", "127.0.0.1:", 1)); {
	case err != nil:
		blame("listen", errors.New("want an IP address and a port, such as 127.0.0.1:5514, or 0.0.0.0:5514 for every interface"))
	case !s.address.Addr().IsLoopback() && !options.Insecure:
		blame("listen", errors.New("is not a loopback address, and syslog has no authentication; set insecure: true to allow that"))
	}
	if s.zone, err = time.LoadLocation(options.Zone); err != nil {
		blame("zone", fmt.Errorf("%q is not a time zone; write one like UTC, Europe/Berlin or Local", options.Zone))
	}
	if s.maxMessage < 1<<10 || s.maxMessage > 1<<20 {
		blame("max_message", errors.New("must be from 1KiB to 1MiB"))
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return s, nil
}

func (s *source) Splits(context.Context) ([]sdk.Split, error) {
	return []sdk.Split{{ID: "syslog", Endless: true}}, nil
}

func (s *source) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	r := newReader(s, task)
	if task.Once {
		task.Log.Info("not listening, since the run is to end with what there is now")
		return r, nil
	}
	var err error
	if s.protocol != "udp" {
		err = r.listenTCP(ctx)
	}
	if s.protocol != "tcp" && err == nil {
		err = r.listenUDP()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w; set listen to an address that is free, and that this user may bind", err), r.Close())
	}
	return r, nil
}

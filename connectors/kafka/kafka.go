// Package kafka is the source that mirrors topics from another Kafka cluster.
//
// Each partition there is a split, and its position is an offset that the
// runtime stores. The source joins no group and writes nothing upstream. It sends
// its own fetches, because a consumer never says how far an aborted or emptied
// batch has moved it, and here every batch carries the exact place to go on from.
//
// Of Logchute the package imports only plugins/sdk.
package kafka

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `kafka` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "kafka",
			Summary: "Mirrors topics from another Kafka cluster, with keys, headers and timestamps.",
			Options: []sdk.Option{
				{Name: "brokers", Type: sdk.String, List: true, Required: true, Doc: "Some brokers of the other cluster, as host:port."},
				{Name: "topics", Type: sdk.String, List: true, Required: true, Doc: "The topics to read there. All of them go to the one topic here."},
				{Name: "start", Type: sdk.String, Default: "earliest", Doc: "Where a partition with no position begins: earliest, or an RFC 3339 time."},
				{Name: "on_gap", Type: sdk.String, Default: "stop", Choices: []string{"stop", "skip"}, Doc: "What to do when records that are still to be read are gone."},
				{Name: "origin_header", Type: sdk.String, Doc: "The name of a header to add to each record, with the value topic:partition:offset."},
				{Name: "discover_every", Type: sdk.Duration, Default: "30s", Doc: "How often to look for new partitions."},
				{Name: "tls", Type: sdk.Bool, Default: "false", Doc: "Connects with TLS."},
				{Name: "tls_ca", Type: sdk.String, Doc: "A PEM file of the authorities to trust, in place of the host's."},
				{Name: "tls_cert", Type: sdk.String, Doc: "The PEM file of a client certificate."},
				{Name: "tls_key", Type: sdk.String, Doc: "The PEM file of its private key."},
				{Name: "sasl", Type: sdk.Object, Doc: "How to log in.", Options: []sdk.Option{
					{Name: "mechanism", Type: sdk.String, Required: true, Choices: []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, Doc: "The SASL mechanism."},
					{Name: "user", Type: sdk.String, Required: true, Doc: "The user's name."},
					{Name: "password", Type: sdk.String, Required: true, Secret: true, Doc: "The user's password."},
				}},
			},
		},
		New: newSource,
	}
}

type options struct {
	Brokers       []string                                    `json:"brokers"`
	Topics        []string                                    `json:"topics"`
	Start         string                                      `json:"start"`
	OnGap         string                                      `json:"on_gap"`
	OriginHeader  string                                      `json:"origin_header"`
	DiscoverEvery time.Duration                               `json:"discover_every"`
	TLS           bool                                        `json:"tls"`
	CA            string                                      `json:"tls_ca"`
	Cert          string                                      `json:"tls_cert"`
	Key           string                                      `json:"tls_key"`
	SASL          *struct{ Mechanism, User, Password string } `json:"sasl"`
}

type source struct {
	options
	config sdk.Config
	// from is the timestamp that ListOffsets takes for Start.
	from    int64
	listing listing
	// decoded has a place for each reader that may hold decompressed records.
	decoded chan struct{}
}

var (
	hostSyntax  = regexp.MustCompile(`^[A-Za-z0-9._:%-]+$`)
	topicSyntax = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

func newSource(config sdk.Config) (sdk.Source, error) {
	s := &source{config: config, from: earliest, decoded: make(chan struct{}, maxDecoded)}
	if err := config.Decode(&s.options); err != nil {
		return nil, err
	}
	var mistakes []error
	check := func(holds bool, complaint string, path ...string) {
		if !holds {
			mistakes = append(mistakes, &sdk.OptionError{Path: path, Err: errors.New(complaint)})
		}
	}
	check(len(s.Brokers) > 0, "needs at least one broker", "brokers")
	for i, broker := range s.Brokers {
		check(isAddress(broker), "want one host:port, such as kafka-1:9092; several go in a list, like [a:9092, b:9092]", "brokers", strconv.Itoa(i))
	}
	check(len(s.Topics) > 0, "needs at least one topic", "topics")
	for i, topic := range s.Topics {
		check(topicSyntax.MatchString(topic), fmt.Sprintf("%q is not a topic's name; list each in full, like [a, b]", topic), "topics", strconv.Itoa(i))
		check(slices.Index(s.Topics, topic) == i, fmt.Sprintf("%q is in the list twice; keep one", topic), "topics", strconv.Itoa(i))
	}
	if s.Start != "earliest" {
		// There is no "latest": it would pass over the first records of each new partition.
		start, err := time.Parse(time.RFC3339, s.Start)
		check(err == nil, "want earliest, or a time such as 2026-01-31T09:00:00Z; to leave out what is there now, write the present time", "start")
		s.from = max(start.UnixMilli(), 0)
	}
	check(s.DiscoverEvery > 0, "must be above zero", "discover_every")
	check(s.TLS || s.CA+s.Cert+s.Key == "", "must be true for tls_ca, tls_cert or tls_key to have effect", "tls")
	check((s.Cert == "") == (s.Key == ""), "tls_cert and tls_key go together; give both or neither", "tls_cert")
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return s, nil
}

func isAddress(text string) bool {
	host, port, _ := net.SplitHostPort(text) // Both are empty if it fails.
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && hostSyntax.MatchString(host)
}

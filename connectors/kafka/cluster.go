package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// maxBatchBytes bounds one of the upstream's record batches, compressed or not.
const maxBatchBytes = 128 << 20

// dial returns a client, which connects when it is first used. It reads the TLS
// files afresh, since they get renewed.
func (s *source) dial() (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(s.Brokers...),
		kgo.ClientID("logchute-mirror"),
		kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(maxBatchBytes),
		kgo.MaxDecompressBatchBytes(maxBatchBytes),
		// Enough to try each broker. Past that the runtime retries, and says why.
		kgo.RequestRetries(len(s.Brokers)),
	}
	if s.TLS {
		config, err := s.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if s.SASL != nil {
		options = append(options, kgo.SASL(s.mechanism()))
	}
	return kgo.NewClient(options...)
}

func (s *source) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if s.CA != "" {
		authorities, err := os.ReadFile(s.config.Path(s.CA))
		if err != nil {
			return nil, fmt.Errorf("load tls_ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("load tls_ca: the file has no PEM certificate; export those of a Java trust store with keytool -exportcert -rfc")
		}
	}
	if s.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(s.config.Path(s.Cert), s.config.Path(s.Key))
		if err != nil {
			return nil, fmt.Errorf("load tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func (s *source) mechanism() sasl.Mechanism {
	login := scram.Auth{User: s.SASL.User, Pass: s.SASL.Password}
	switch s.SASL.Mechanism {
	case "SCRAM-SHA-256":
		return login.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return login.AsSha512Mechanism()
	}
	return plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism()
}

// describe asks the cluster about topics, and creates none.
func (s *source) describe(ctx context.Context, client *kgo.Client, topics ...string) (map[string]kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("ask the cluster at %s for its topics: %w", strings.Join(s.Brokers, ","), err)
	}
	described := map[string]kmsg.MetadataResponseTopic{}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			described[*topic.Topic] = topic
		}
	}
	return described, nil
}

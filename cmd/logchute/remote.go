package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/cmd/logchute/internal/api"
)

// remote is the running process that a command asks over HTTP.
type remote struct {
	dataDir, http, tokenFile, ca string
	brokers                      []string
}

func (r *remote) register(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&r.dataDir, "data-dir", "", "the process's data `folder` (default "+defaultDataDir+")")
	flags.StringVar(&r.http, "http", "", "the process's HTTP `address` (default: as its data directory says, or "+defaultHTTP+")")
	flags.StringVar(&r.tokenFile, "http-token-file", "", "`file` that holds the token (default: "+tokenVariable+", or the data directory's)")
	flags.StringVar(&r.ca, "tls-ca", "", "PEM `file` of the authorities to trust at an https:// address (default: this machine's)")
	// Every other command takes it, so it is met with advice.
	flags.StringSliceVar(&r.brokers, "brokers", nil, "")
	flags.Lookup("brokers").Hidden = true
	return cmd
}

// ask finds the process and calls question, to whose error it adds what to do.
func (r *remote) ask(cmd *cobra.Command, question func(api.Client) error) error {
	client, err := r.find(cmd)
	if err != nil {
		return err
	}
	switch err := question(client); {
	case errors.Is(err, api.ErrToken):
		return fmt.Errorf("%w; name that with --data-dir, or give --http-token-file or %s", err, tokenVariable)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("nothing is running at %s; start `logchute run`, or name the process with --data-dir or --http", client.URL)
	default:
		return err
	}
}

// find goes by a typed --http, or else by the data directory. Only when none was
// named does it try the usual address, since `run` keeps its own beside the pipeline.
func (r *remote) find(cmd *cobra.Command) (client api.Client, err error) {
	if cmd.Flags().Changed("brokers") {
		return client, usagef("brokers know nothing of connectors; name the process that runs them with --http or --data-dir")
	}
	if client.Token, err = readToken(r.tokenFile); err != nil {
		return client, err
	}
	dir, typed := cmp.Or(r.dataDir, defaultDataDir), cmd.Flags().Changed("http")
	worker, broker := noticeFolders(dir)
	for _, folder := range []string{worker, broker} {
		notice, err := api.Find(folder)
		if err != nil && !typed {
			return client, err
		}
		if address, _ := parseHTTP(r.http); notice != nil && (!typed || address.url() == notice.URL) {
			return api.Client{URL: notice.URL, Token: cmp.Or(notice.Token, client.Token)}, nil
		}
	}
	if r.http == "off" || !typed && (cmd.Flags().Changed("data-dir") || r.http == "" && r.dataDir != "") {
		return client, fmt.Errorf("no process serves HTTP for data directory %s: none is running, or it is still starting, "+
			"or it has --once or --http off", dir)
	}

	address, err := parseHTTP(cmp.Or(r.http, defaultHTTP))
	if err != nil {
		return client, err
	}
	if r.ca != "" {
		client.TLS = new(tls.Config)
		if client.TLS.RootCAs, err = loadAuthorities("--tls-ca", r.ca); err != nil {
			return client, err
		}
		if !api.IsLoopback(address.host) { // As a process with a certificate decides.
			address.scheme = cmp.Or(address.scheme, "https")
		}
	}
	client.URL = address.url()
	return client, nil
}

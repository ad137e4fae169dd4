package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/logchute/logchute/broker"
)

// serverFlags configure the broker and the HTTP listener of `broker` and `run`.
type serverFlags struct {
	dataDir, listen, advertise, http string
	httpTokenFile                    string
	insecure, fsync                  bool
	settings                         []string
	certificateFlags
	// node has the fields of a node of a cluster.
	node broker.Config
}

// brokerOnly are the flags that have no meaning without a broker in this process.
var brokerOnly = []string{
	"listen", "advertise", "fsync", "config", "auth", "tls-client-ca", "tls-require-client-cert",
	"node-id", "rack", "serf", "serf-advertise", "raft", "raft-advertise", "join", "bootstrap-expect",
}

func (f *serverFlags) register(flags *pflag.FlagSet, dataDir string) {
	flags.StringVar(&f.dataDir, "data-dir", "", "`folder` for the log and positions (default "+dataDir+")")
	flags.StringVar(&f.listen, "listen", "", "`address` for Kafka clients (default 127.0.0.1:9092)")
	flags.StringVar(&f.advertise, "advertise", "", "`address` that clients are told to dial (default: the one listened on)")
	flags.StringVar(&f.http, "http", "", "`address` for the console, API, metrics and health checks, or off (default "+defaultHTTP+")")
	flags.StringVar(&f.httpTokenFile, "http-token-file", "", "`file` that holds the token which HTTP requests must carry (default: "+tokenVariable+")")
	flags.BoolVar(&f.insecure, "insecure", false, "allow addresses other than loopback without --auth and --keys")
	flags.BoolVar(&f.node.Auth, "auth", false, "make clients sign in, and refuse them whatever no ACL allows")
	f.certificateFlags.register(flags)
	flags.BoolVar(&f.fsync, "fsync", true, "sync records to disk before acknowledging them")
	flags.StringArrayVar(&f.settings, "config", nil, "a broker `setting` under Kafka's name, such as num.partitions=6; repeat for more")

	flags.Int32Var(&f.node.NodeID, "node-id", 0, "this broker's `id` in its cluster (default: that of --keys or the data directory, or 1)")
	flags.StringVar(&f.node.Rack, "rack", "", "`name` of what fails together; replicas are spread over racks")
	flags.StringVar(&f.node.Serf, "serf", "", "`address` for gossip, in a cluster (default 127.0.0.1:7946)")
	flags.StringVar(&f.node.Raft, "raft", "", "`address` for metadata and replication, in a cluster (default 127.0.0.1:9093)")
	flags.StringVar(&f.node.SerfAdvertise, "serf-advertise", "", "`address` at which other nodes reach --serf")
	flags.StringVar(&f.node.RaftAdvertise, "raft-advertise", "", "`address` at which other nodes reach --raft")
	flags.StringSliceVar(&f.node.Join, "join", nil, "the --serf `addresses` of other nodes")
	flags.IntVar(&f.node.BootstrapExpect, "bootstrap-expect", 0, "`number` of nodes that a new cluster starts with")
}

func (f *serverFlags) startBroker(ctx context.Context, log *slog.Logger) (*broker.Broker, error) {
	settings, err := parseSettings(f.settings)
	if err != nil {
		return nil, err
	}
	cfg := f.node
	if cfg.TLS, err = f.brokerTLS(log); err != nil {
		return nil, err
	}
	cfg.DataDir, cfg.Listen, cfg.Advertise, cfg.Keys = f.dataDir, f.listen, f.advertise, f.keysDir
	cfg.Insecure, cfg.NoFsync, cfg.Settings, cfg.Logger = f.insecure, !f.fsync, settings, log
	return broker.Start(ctx, cfg)
}

func (a *app) brokerCommand() *cobra.Command {
	var flags serverFlags
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Serve the log to Kafka clients",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if flags.dataDir == "" {
				flags.dataDir = defaultDataDir
			}
			log := a.logger(cmd.ErrOrStderr(), slog.LevelInfo)
			hangups := catchHangups()
			monitor, err := flags.startMonitor(flags.dataDir, log)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, monitor.close()) }()
			b, err := flags.startBroker(cmd.Context(), log)
			if err != nil && cmd.Context().Err() != nil {
				return nil // It was stopped while it waited for its cluster.
			} else if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, b.Close()) }()
			if err := monitor.open(cmd.Context(), watched{broker: b, brokers: []string{b.Addr()}, access: ownAccess(b)}); err != nil {
				return err
			}
			reloadUntil(cmd.Context(), b.Done(), hangups, func() { log.Info("a broker has no pipeline files to reload") })
			return nil
		},
	}
	flags.register(cmd.Flags(), defaultDataDir)
	return cmd
}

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
	insecure, fsync                  bool
	settings                         []string
}

func (f *serverFlags) register(flags *pflag.FlagSet, dataDir string) {
	flags.StringVar(&f.dataDir, "data-dir", "", "`folder` for the log and positions (default "+dataDir+")")
	flags.StringVar(&f.listen, "listen", "", "`address` for Kafka clients (default 127.0.0.1:9092)")
	flags.StringVar(&f.advertise, "advertise", "", "`address` that clients are told to dial (default: the one listened on)")
	flags.StringVar(&f.http, "http", "", "`address` for /healthz, or off (default "+defaultHTTP+")")
	flags.BoolVar(&f.insecure, "insecure", false, "allow addresses other than loopback, with no authentication")
	flags.BoolVar(&f.fsync, "fsync", true, "sync records to disk before acknowledging them")
	flags.StringArrayVar(&f.settings, "config", nil, "a broker `setting` under Kafka's name, such as num.partitions=6; repeat for more")
}

func (f *serverFlags) startBroker(ctx context.Context, log *slog.Logger) (*broker.Broker, error) {
	settings, err := parseSettings(f.settings)
	if err != nil {
		return nil, err
	}
	return broker.Start(ctx, broker.Config{
		DataDir: f.dataDir, Listen: f.listen, Advertise: f.advertise,
		Insecure: f.insecure, NoFsync: !f.fsync, Settings: settings, Logger: log,
	})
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
			if err := flags.checkHTTP(); err != nil {
				return err
			}
			b, err := flags.startBroker(cmd.Context(), log)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, b.Close()) }()
			stopHTTP, err := flags.serveHTTP(log)
			if err != nil {
				return err
			}
			defer stopHTTP()
			<-cmd.Context().Done()
			return nil
		},
	}
	flags.register(cmd.Flags(), defaultDataDir)
	return cmd
}

// Package serve turns a connector into a plugin, a program that Logchute starts:
//
//	func main() { serve.Sink(connector()) }
//
// Whatever the program logs through [log/slog] or prints joins Logchute's log.
// It ends when Logchute does, and takes no notice of SIGINT and SIGTERM, so that
// a signal to both leaves time for the last commit.
//
// Of Logchute the package imports only plugins/sdk and the protocol.
package serve

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

// Source serves a source. It does not return.
func Source(connector sdk.SourceConnector) {
	run(connector.Spec, new(wire.Codec), func(server *grpc.Server) {
		service := &sourceService{connector: connector}
		pb.RegisterPluginServer(server, service)
		pb.RegisterSourceServer(server, service)
	})
}

// Sink serves a sink. It does not return.
func Sink(connector sdk.SinkConnector) {
	service := &sinkService{connector: connector}
	run(connector.Spec, &service.codec, func(server *grpc.Server) {
		pb.RegisterPluginServer(server, service)
		pb.RegisterSinkServer(server, service)
	})
}

func run(spec sdk.Spec, codec *wire.Codec, register func(*grpc.Server)) {
	if os.Getenv(wire.CookieKey) == "" {
		fmt.Fprintf(os.Stderr, "This is a plugin, which Logchute starts. Put it in the folder plugins beside a pipeline file, "+
			"as logchute-%s, and write `type: %[1]s` there.\n", spec.Name)
		os.Exit(2)
	}
	// The host decides what is worth showing.
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})))
	// Unlike signal.Ignore, this is not handed down to the connector's own children.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	go func() {
		// The host holds the other end for as long as it wants the plugin.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		Plugins:         wire.Plugins(register),
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: os.Stderr, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, wire.ServerOptions(codec)...)...)
		},
	})
	os.Exit(0)
}

func decodeConfig(request *pb.ConfigureRequest) sdk.Config {
	return sdk.Config{Dir: string(request.Dir), Values: request.Values}
}

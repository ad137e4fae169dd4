// Package wire is what the two ends of the plugin protocol share: the
// handshake, the settings of the connection, and the conversions between the
// SDK's types and the protocol's messages. It imports plugins/sdk and the
// generated code.
package wire

import (
	"context"
	"math"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

const (
	// Version is that of the protocol's package, logchute.plugin.v1.
	Version = 1
	// CookieKey is the variable by which a plugin knows that a host started it.
	CookieKey = "LOGCHUTE_PLUGIN"
	// PluginName is the one entry of [Plugins].
	PluginName = "connector"
)

// Handshake returns what host and plugin must agree on.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: CookieKey, MagicCookieValue: "connector"}
}

// gRPC's defaults suit a network. Between two processes, they would cut a batch
// into many system calls and stop it for credit on the way.
const (
	windowBytes = 64 << 20
	bufferBytes = 256 << 10
)

// DialOptions returns the host's settings.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(new(Codec))),
		grpc.WithIdleTimeout(0), grpc.WithNoProxy(), grpc.WithAuthority("localhost"),
	}
}

// ServerOptions returns the plugin's settings.
func ServerOptions(codec *Codec) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes),
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.ForceServerCodecV2(codec),
	}
}

// Plugins returns go-plugin's view of a plugin. A server passes the function
// that registers its services, and a host nil.
func Plugins(register func(*grpc.Server)) plugin.PluginSet {
	return plugin.PluginSet{PluginName: services{register: register}}
}

type services struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s services) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (services) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

package main

import (
	"context"
	"encoding/hex"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/host"
	"github.com/logchute/logchute/plugins/sdk"
)

// catchHangups keeps SIGHUP from ending the process. However many come while nobody
// is receiving, one waits.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// reloadUntil calls reload at each hangup, until ctx ends or done is closed.
func reloadUntil(ctx context.Context, done <-chan struct{}, hangups <-chan os.Signal, reload func()) {
	for {
		select {
		case <-hangups:
			reload()
		case <-done:
			return
		case <-ctx.Done():
			return
		}
	}
}

// reload runs what the pipeline files say now: all of them, or none.
func (a *app) reload(cmd *cobra.Command, paths []string, runtime *connect.Runtime, log *slog.Logger) error {
	log.Info("reloading the pipeline files")
	pipelines, err := a.loadPipelines(cmd, paths)
	if err == nil {
		err = runtime.Reload(cmd.Context(), pipelines)
	}
	a.closeIdlePlugins(runtime.Pipelines())
	if err == nil {
		log.Info("reloaded", "pipelines", len(pipelines))
	} else if cmd.Context().Err() == nil {
		log.Error("did not reload; the old pipelines go on", "cause", err)
	}
	return err
}

// pluginUse is the plugin that is behind a connector.
type pluginUse struct {
	// connector is an [sdk.Source] or an [sdk.Sink].
	connector any
	plugin    *host.Plugin
	path      string
}

// tracked makes a plugin's New note what it returns.
func tracked[C any](a *app, use pluginUse, configure func(sdk.Config) (C, error)) func(sdk.Config) (C, error) {
	return func(config sdk.Config) (C, error) {
		connector, err := configure(config)
		if err == nil {
			use.connector = connector
			a.uses = append(a.uses, use)
		}
		return connector, err
	}
}

// digestPrograms has a reload take an entry as changed when its plugin's program has.
func (a *app) digestPrograms(pipelines []*spec.Pipeline) {
	eachEntry(pipelines, func(connector any, digest *string) {
		for _, use := range a.uses {
			if use.connector == connector {
				sum, _ := host.Checksum(use.path) // A program may be run without being readable.
				*digest += hex.EncodeToString(sum)
			}
		}
	})
}

// closeIdlePlugins stops the plugins that no running pipeline uses. Every reading of a
// file starts its own.
func (a *app) closeIdlePlugins(running []*spec.Pipeline) {
	var connectors []any
	eachEntry(running, func(connector any, _ *string) { connectors = append(connectors, connector) })
	a.uses = slices.DeleteFunc(a.uses, func(use pluginUse) bool { return !slices.Contains(connectors, use.connector) })
	a.plugins = slices.DeleteFunc(a.plugins, func(plugin *host.Plugin) bool {
		idle := !slices.ContainsFunc(a.uses, func(use pluginUse) bool { return use.plugin == plugin })
		if idle {
			plugin.Close()
		}
		return idle
	})
}

func eachEntry(pipelines []*spec.Pipeline, visit func(connector any, digest *string)) {
	for _, p := range pipelines {
		for i := range p.Sources {
			visit(p.Sources[i].Connector, &p.Sources[i].Digest)
		}
		for i := range p.Sinks {
			visit(p.Sinks[i].Connector, &p.Sinks[i].Digest)
		}
	}
}

package main

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/connect"
)

func TestAReloadKeepsOnlyThePluginsInUse(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, log, cmd := t.TempDir(), slog.New(slog.DiscardHandler), new(cobra.Command)
	cmd.SetContext(t.Context())
	lines, err := exec.LookPath("lines-plugin")
	check(err)
	paths := []string{filepath.Join(dir, "p.yaml")}
	install := func(version string) {
		check(os.WriteFile(filepath.Join(dir, "logchute-lines"), []byte("#!/bin/sh\nexec "+lines+" # "+version+"\n"), 0o700))
	}
	write := func(options string) {
		check(os.WriteFile(paths[0], []byte("name: p\nsinks: [{name: out, type: lines, topics: [t], "+options+"}]"), 0o600))
	}
	install("one")
	write("path: a")

	a := &app{pluginDir: dir}
	defer a.closePlugins()
	pipelines, err := a.loadPipelines(cmd, paths)
	check(err)
	b, err := broker.Start(t.Context(), broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: log})
	check(err)
	defer b.Close()
	runtime, err := connect.Start(t.Context(), connect.Config{Pipelines: pipelines, Brokers: []string{b.Addr()}, DataDir: t.TempDir(), Logger: log})
	check(err)

	for _, step := range []struct {
		version, options  string
		refused, replaced bool
	}{
		{"one", "path: a", false, false},
		{"one", "path: b", false, true},
		{"one", "path: folder/", true, false},
		{"two", "path: b", false, true},
	} {
		before := a.plugins[0]
		install(step.version)
		write(step.options)
		err := a.reload(cmd, paths, runtime, log)
		if (err != nil) != step.refused || len(a.plugins) != 1 || (a.plugins[0] != before) != step.replaced {
			t.Errorf("%+v: got %v, with plugins %v after %p", step, err, a.plugins, before)
		}
	}
	check(runtime.Close())
}

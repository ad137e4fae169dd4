// Command shared starts or stops the HDFS cluster that tests share. It is run
// by test/services/hdfs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] != "up" && os.Args[1] != "down" {
		fmt.Fprintln(os.Stderr, "usage: test/services/hdfs up|down")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "hdfs:", err)
		os.Exit(1)
	}
}

func run(command string) error {
	cache, err := hdfscluster.CacheDir(context.Background())
	if err != nil {
		return err
	}
	dir := filepath.Join(cache, "services", "hdfs")
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if command == "down" {
		return down(dir)
	}
	return up(dir)
}

func up(dir string) error {
	if _, err := os.Stat(dir + ".env"); err == nil && hdfscluster.Running(dir) {
		return nil
	}
	if err := errors.Join(down(dir), os.Mkdir(dir, 0o777)); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := hdfscluster.Start(ctx, dir, hdfscluster.Options{DataNodes: 3, Detach: true})
	if err != nil {
		return errors.Join(err, hdfscluster.Stop(dir))
	}
	return os.WriteFile(dir+".env", fmt.Appendf(nil, "HDFS_URL=%s\nWEBHDFS_URL=%s\n", cluster.URL(), cluster.WebURL()), 0o666)
}

func down(dir string) error {
	if err := hdfscluster.Stop(dir); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(dir+".env"), os.RemoveAll(dir))
}

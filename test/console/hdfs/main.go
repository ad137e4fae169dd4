// Command hdfs runs an HDFS cluster for a test that is not written in Go, and
// needs to stop it. Given an empty folder, it prints the cluster's URL. It then
// obeys the lines "stop" and "start", repeating each once it is done, and ends
// the cluster when its input ends.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: hdfs FOLDER")
		os.Exit(2)
	}
	if err := errors.Join(serve(context.Background(), os.Args[1]), hdfscluster.Stop(os.Args[1])); err != nil {
		fmt.Fprintln(os.Stderr, "hdfs:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, dir string) error {
	cluster, err := hdfscluster.Start(ctx, dir, hdfscluster.Options{DataNodes: 1})
	if err != nil {
		return err
	}
	fmt.Println(cluster.URL())
	orders := bufio.NewScanner(os.Stdin)
	for orders.Scan() {
		switch orders.Text() {
		case "stop":
			err = errors.Join(cluster.KillNameNode(0), cluster.KillDataNode(0))
		case "start":
			if err = errors.Join(cluster.StartNameNode(0), cluster.StartDataNode(0)); err == nil {
				err = cluster.Await(ctx, 1)
			}
		default:
			err = fmt.Errorf("%q is neither stop nor start", orders.Text())
		}
		if err != nil {
			return err
		}
		fmt.Println(orders.Text())
	}
	return orders.Err()
}

// Command cluster measures three brokers on this machine: how soon writes resume
// after a leader is killed, what a rolling restart costs a producer, whether leaders
// stay put when every core is busy, and what idle partitions cost. It needs Linux.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

func main() {
	binary := flag.String("binary", "bin/logchute", "the logchute to run")
	dir := flag.String("dir", ".cache/bench/cluster", "a folder to use and remove")
	port := flag.Int("port", 19092, "the first of nine free ports")
	kills := flag.Int("kills", 12, "leaders to kill")
	busy := flag.Duration("busy", time.Minute, "how long to keep every core busy")
	partitions := flag.Int("partitions", 3000, "idle partitions, of three replicas each")
	flag.Parse()

	c := &cluster{binary: *binary, dir: *dir, port: *port}
	defer func() {
		c.close()
		if p := recover(); p != nil {
			log.Fatalf("%v; the brokers' logs are in %s", p, c.dir)
		}
		check(os.RemoveAll(c.dir))
	}()
	c.open()
	c.create("one", 1)
	c.create("many", 12)
	failover(c, *kills)
	rollingRestart(c)
	saturation(c, *busy)
	idle(c, *partitions)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// failover kills the leader of a partition, which every other time is the controller too.
func failover(c *cluster, kills int) {
	pauses := map[bool][]time.Duration{}
	for round := range kills {
		victim, controller := c.controller(), round%2 == 1
		if !controller {
			victim = victim%3 + 1
		}
		c.lead("one", victim)
		w := startWriter(c, "one", 100)
		time.Sleep(time.Second)
		c.stop(victim, syscall.SIGKILL)
		w.awaitMore()
		w.finish()
		pauses[controller] = append(pauses[controller], w.longestPause)
		c.start(victim)
		c.awaitWhole()
	}
	for _, controller := range []bool{false, true} {
		all := slices.Sorted(slices.Values(pauses[controller]))
		fmt.Printf("Writes resume after kill -9 of a leader that is%s the controller: median %.2f s, worst %.2f s, of %d\n",
			map[bool]string{false: " not"}[controller], all[len(all)/2].Seconds(), all[len(all)-1].Seconds(), len(all))
	}
}

func rollingRestart(c *cluster) {
	w := startWriter(c, "many", 100)
	for id := int32(1); id <= 3; id++ {
		w.awaitMore()
		c.stop(id, syscall.SIGTERM)
		c.start(id)
		c.awaitWhole()
	}
	w.finish()
	fmt.Printf("Rolling restart: %d of %d produces failed; the longest took %.2f s\n", w.failed, w.failed+w.acknowledged, w.longestPause.Seconds())
}

func saturation(c *cluster, d time.Duration) {
	before, idleBefore := c.leaderEpochs(), machineTicks()
	ctx, stop := context.WithTimeout(context.Background(), d)
	defer stop()
	w := startWriter(c, "many", 200_000)
	var spinners sync.WaitGroup
	cores := runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3 * cores))
	for range 2 * cores {
		spinners.Go(func() {
			for sum := sha256.Sum256(nil); ctx.Err() == nil; {
				sum = sha256.Sum256(sum[:])
			}
		})
	}
	spinners.Wait()
	idle := machineTicks().idleSince(idleBefore)
	w.finish()
	fmt.Printf("With the cores %.0f%% busy for %v and %d MB written: %d leader changes, %d failed produces\n",
		100*(1-idle), d, w.acknowledged*200_000/1e6, c.leaderEpochs()-before, w.failed)
}

func idle(c *cluster, partitions int) {
	const span = 20 * time.Second
	measure := func(what string, settling time.Duration) {
		time.Sleep(settling)
		var before [3]time.Duration
		for i, node := range c.nodes {
			before[i] = cpuTime(node.Process.Pid)
		}
		time.Sleep(span)
		var busiest time.Duration
		var sockets, memory int
		for i, node := range c.nodes {
			pid := node.Process.Pid
			busiest, sockets, memory = max(busiest, cpuTime(pid)-before[i]), max(sockets, openSockets(pid)), max(memory, residentMiB(pid))
		}
		// A Go program that gets SIGQUIT lists its goroutines.
		c.stop(1, syscall.SIGQUIT)
		output, err := os.ReadFile(c.logPath(1))
		check(err)
		fmt.Printf("Idle with %s: at most %.1f%% of a core, %d MiB and %d sockets a node; %d goroutines\n",
			what, 100*busiest.Seconds()/span.Seconds(), memory, sockets, strings.Count(string(output), "\ngoroutine "))
		c.start(1)
		c.awaitWhole()
	}
	measure("13 partitions", 5*time.Second)
	began := time.Now()
	c.create("idle", int32(partitions))
	fmt.Printf("Creating %d partitions: %.1f s\n", partitions, time.Since(began).Seconds())
	c.touch("idle", int32(partitions))
	// A log is idle once it has its checkpoint, half a minute after its last write.
	measure(fmt.Sprint(partitions, " more, each with a record"), 70*time.Second)
}

// Package sim tests replication and transactions by simulation. It runs the real
// controller, metadata, replicas, logs and transaction machine on one goroutine, with
// a clock, a network and disks that a seed controls. It injects faults, heals them,
// and checks the history.
//
// Raft is modelled as one history of states, which each broker sees late. What
// packages node and coordinator do with goroutines and sockets is done here with events.
//
//	go test ./broker/internal/sim -run Seeds -seed 42 -v    # one run, with its trace
package sim

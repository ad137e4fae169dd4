// Package replica holds the rules of replication. [Leader] decides what may be
// acknowledged and who is in sync, and [Judge] and [Retreat] find where a
// follower's log parts from its leader's.
//
// It has no I/O, clock or goroutine, and of the broker's packages imports only
// batch, meta, controller and errcode.
package replica

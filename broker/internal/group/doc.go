// Package group is Kafka's classic consumer group protocol as a state machine:
// the membership and committed offsets of the groups that hash to one
// partition of __consumer_offsets.
//
// A [Machine] has no I/O, clock or goroutine, and draws randomness only from
// its [Config], so the same calls always give the same [Output]. Its caller
//
//  1. passes every record of the partition to [Machine.Restore], then calls
//     [Machine.Start];
//  2. passes requests to [Machine.Step], and calls [Machine.Tick] at the
//     deadline that it was last given;
//  3. takes an Output from [Machine.Flush], makes its records durable, and only
//     then delivers its replies and those of later Outputs.
//
// The machine runs ahead of the log, and the third rule hides that: no reply
// reveals what a crash could take back. There is no undo. After a write fails
// the caller discards the machine and restores another.
//
// The package imports the standard library, franz-go's protocol packages and batch.
package group

// Package txn is Kafka's transaction coordinator as a state machine: the
// transactional ids that hash to one partition of __transaction_state.
//
// A [Machine] has no I/O, clock or goroutine, so the same calls always give the
// same [Output]. Its caller
//
//  1. passes every record of the partition to [Machine.Restore], then calls
//     [Machine.Start];
//  2. passes requests to [Machine.Step], and calls [Machine.Tick] at the
//     deadline that it was last given;
//  3. takes an Output from [Machine.Flush], makes its records durable, and only
//     then delivers its replies and acts on its decisions, or on later ones;
//  4. calls [Machine.Marked] once a decision's markers are all committed.
//
// The machine runs ahead of the log, and the third rule hides that. After a write
// fails the caller discards the machine and restores another, which makes again
// every decision that may not have been carried out.
//
// Of the broker's packages it imports only batch.
package txn

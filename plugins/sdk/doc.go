// Package sdk is what a connector is written against. A source brings records
// from some system into a topic, and a sink takes them from topics to some
// system.
//
// A connector does its own I/O and nothing more. The runtime owns the log,
// group membership, retries, commit timing, the memory budget and dead
// letters. When a method fails, the runtime closes the reader or writer and,
// after a pause, opens a new one at the last durable position, unless the error
// is marked [Permanent].
//
// The package imports only the standard library.
package sdk

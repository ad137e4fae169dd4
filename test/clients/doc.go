// Package clients tests the broker with other people's clients, and against Apache
// Kafka's answers to the same requests. The Go tests need the integration tag and the
// variables of test/services/kafka. docs/compatibility.md describes the rest.
package clients

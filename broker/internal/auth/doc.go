// Package auth decides who a client is and what it may do. It owns the SASL
// mechanisms, the built-in user, and the meaning of ACLs.
//
// It does no I/O, and of the broker's packages imports only meta and errcode.
package auth

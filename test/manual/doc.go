// Package manual tests the README, the docs and the other Markdown pages against
// the built binary. It finds every fenced block, and fails on one that it has no
// way to check. CONTRIBUTING.md says how to write them.
package manual

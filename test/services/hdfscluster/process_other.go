//go:build !linux

package hdfscluster

import "syscall"

// dieWithParent does nothing, since only Linux offers it.
func dieWithParent(*syscall.SysProcAttr) {}

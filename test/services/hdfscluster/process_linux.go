package hdfscluster

import "syscall"

// dieWithParent keeps a test that times out from leaving its servers behind.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

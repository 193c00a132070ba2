//go:build unix

package fleet

import "syscall"

const terminate, freeze, thaw = syscall.SIGTERM, syscall.SIGSTOP, syscall.SIGCONT

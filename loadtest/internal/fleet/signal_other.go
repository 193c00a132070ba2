//go:build !unix

package fleet

import "syscall"

// These systems refuse every signal but the one that kills, and the error says so.
const terminate, freeze, thaw = syscall.SIGTERM, syscall.SIGTERM, syscall.SIGTERM

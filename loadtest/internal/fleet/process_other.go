//go:build !linux

package fleet

import (
	"syscall"
	"time"
)

func childAttributes() *syscall.SysProcAttr { return nil }

func processUsage(int) (cpu time.Duration, residentBytes int64) { return 0, 0 }

//go:build !linux

package fleet

import (
	"errors"
	"syscall"
	"time"
)

func childAttributes() *syscall.SysProcAttr { return nil }

func forbidWrites(int) error { return errors.New("a full disk needs Linux") }

func processUsage(int) (cpu time.Duration, residentBytes int64) { return 0, 0 }

func loopbackBytes() int64 { return 0 }

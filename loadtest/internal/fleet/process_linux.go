package fleet

import (
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// childAttributes keep Ctrl-C from the nodes, and let none outlive the harness.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func forbidWrites(pid int) error { return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil) }

func processUsage(pid int) (cpu time.Duration, residentBytes int64) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0
	}
	stat, _ := proc.Stat() // It is zero for a process that has gone.
	return time.Duration(stat.CPUTime() * float64(time.Second)), int64(stat.ResidentMemory())
}

func loopbackBytes() int64 {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	devices, _ := self.NetDev() // It is empty if it cannot be read.
	return int64(devices["lo"].TxBytes)
}

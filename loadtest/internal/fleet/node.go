package fleet

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// logTailLines is how much of its log an error about a node quotes.
const logTailLines = 15

// Node is a place in a fleet. It keeps its name, addresses and directory from one process to the next.
type Node struct {
	Name, Region, Dir string
	// Bind is the node's own address. Other nodes reach it at Front.
	Bind, Front netip.Addr

	firstPort uint16
	process   *process // the latest
	// earlierCPU is what the processes before that used.
	earlierCPU time.Duration
}

type process struct {
	*os.Process
	// dismissed says that it was made to end.
	dismissed bool
	exited    chan struct{}
	state     *os.ProcessState // set before exited is closed
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Running says that the node has been started, and not been made to end.
func (n *Node) Running() bool { return n.process != nil && !n.process.dismissed }

func (n *Node) logPath() string { return n.Dir + ".log" }

func (n *Node) start(cmd *exec.Cmd) error {
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // The child writes to its own copy.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, childAttributes()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", n.Name, err)
	}
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	n.earlierCPU, n.process = n.cpu(), p
	go func() {
		_ = cmd.Wait() // The state says all.
		p.state = cmd.ProcessState
		close(p.exited)
	}()
	return nil
}

func (n *Node) end(signal os.Signal) error {
	if n.process == nil {
		return nil
	}
	n.process.dismissed = true
	return n.process.Signal(signal)
}

// Freeze stops the node's process where it is, as a long pause of its host would.
func (n *Node) Freeze() error { return n.process.Signal(freeze) }

// Thaw lets a frozen node go on.
func (n *Node) Thaw() error { return n.process.Signal(thaw) }

func (n *Node) describeExit() error {
	log, _ := os.ReadFile(n.logPath()) // Without it there is just less to say.
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	first := max(0, len(lines)-logTailLines)
	for i, line := range lines[:first] {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			first = i
			break
		}
	}
	excerpt := lines[first:min(len(lines), first+logTailLines)]
	return fmt.Errorf("%s ended (%v); from its log:\n  %s", n.Name, n.process.state, strings.Join(excerpt, "\n  "))
}

func (n *Node) cpu() time.Duration {
	switch {
	case n.process == nil:
		return 0
	case n.process.ended():
		return n.earlierCPU + n.process.state.UserTime() + n.process.state.SystemTime()
	}
	cpu, _ := processUsage(n.process.Pid)
	return n.earlierCPU + cpu
}

// ResidentBytes is the memory of a running node, or 0 where that is unknown.
func (n *Node) ResidentBytes() int64 {
	_, resident := processUsage(n.process.Pid)
	return resident
}

// DiskBytes is the size of the files in the node's directory.
func (n *Node) DiskBytes() (total int64) {
	// Files come and go meanwhile, and those that have gone do not count.
	_ = filepath.WalkDir(n.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return nil
	})
	return total
}

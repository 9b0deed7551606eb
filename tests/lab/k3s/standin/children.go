package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k3slab/cli"
)

// child is a component that k3s would embed: it dies with k3s, and k3s with it.
type child struct {
	*exec.Cmd
	name   string
	onLine func(string)
	// again may take over when the child has exited, and says whether it has.
	again   func(lastLine string) bool
	stopped atomic.Bool
	done    chan struct{}
}

var (
	children     []*child
	childrenLock sync.Mutex
)

func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "NOTIFY_SOCKET=") })
}

func newChild(name string, args ...string) *child {
	c := &child{Cmd: exec.Command(program(name), args...), name: name, done: make(chan struct{})}
	c.Env, c.SysProcAttr = environment(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	c.onLine = func(line string) { fmt.Fprintln(os.Stderr, line) }
	return c
}

func (c *child) start() *child {
	cli.Info("Running %s %s", c.name, strings.Join(c.Args[1:], " "))
	output, started := cli.Must(c.StderrPipe()), make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig fires when the thread that forked ends
		started <- c.Start()
		last := c.relay(output)
		err := c.Wait()
		close(c.done)
		switch {
		case c.stopped.Load() || c.again != nil && c.again(last):
		case c.name == "containerd": // Why is only in its own log.
			cli.Shutdown("containerd exited: %v", err)
		default:
			cli.Shutdown("%s exited: %v: %s", c.name, err, last)
		}
	}()
	cli.Check(<-started)
	childrenLock.Lock()
	defer childrenLock.Unlock()
	children = append(children, c)
	return c
}

func (c *child) relay(output io.Reader) (last string) {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		last = lines.Text()
		c.onLine(last)
	}
	return last
}

// stop gives etcd a moment to hand over its leadership.
func (c *child) stop() {
	c.stopped.Store(true)
	signal := syscall.SIGKILL
	if c.name == "etcd" {
		signal = syscall.SIGTERM
	}
	c.Process.Signal(signal)
	select {
	case <-c.done:
	case <-time.After(3 * time.Second):
		c.Process.Kill()
	}
}

func stopChildren() {
	childrenLock.Lock()
	for _, c := range slices.Backward(children) {
		c.stop()
	}
}

// run is for short commands.
func run(stdin io.Reader, name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Stdin, command.Env = stdin, environment()
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, output)
	}
	return nil
}

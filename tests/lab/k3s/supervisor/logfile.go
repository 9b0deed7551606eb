package supervisor

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"k3slab/cli"
	"k3slab/host"
)

const forkedVariable = "_K3S_LOG_REEXEC_"

// forkIfLogging is what the log flag does: the command runs again as a child whose output goes to the file, and systemd
// is told at once that it is ready.
func forkIfLogging(o *cli.Options) {
	file := o.String("log")
	if file == "" || os.Getenv(forkedVariable) != "" {
		return
	}
	host.MakeDirs(filepath.Dir(file))
	var output io.Writer = cli.Must(os.OpenFile(file, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	if o.Bool("alsologtostderr") {
		output = io.MultiWriter(output, os.Stderr)
	}
	child := exec.Command(cli.Must(os.Executable()), os.Args[1:]...)
	child.Env = append(os.Environ(), forkedVariable+"=true", "NOTIFY_SOCKET=")
	child.Stdout, child.Stderr = output, output
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	// The signal is sent when the thread that started the child ends.
	runtime.LockOSThread()
	cli.Check(child.Start())
	host.NotifySystemd()
	child.Wait()
	os.Exit(child.ProcessState.ExitCode())
}

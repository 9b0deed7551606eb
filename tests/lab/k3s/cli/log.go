package cli

import (
	"fmt"
	"os"
	"sync"
	"time"
)

// Set by the linker. A broken release passes every check but cannot start.
var Version, Broken string

// BeforeExit stops whatever must not outlive k3s.
var BeforeExit = func() {}

var exiting sync.Mutex

func log(level, format string, args []any) {
	fmt.Fprintf(os.Stderr, "time=%q level=%s msg=%q\n", time.Now().Format(time.RFC3339), level, fmt.Sprintf(format, args...))
}

func Debug(format string, args ...any) { log("debug", format, args) }
func Info(format string, args ...any)  { log("info", format, args) }
func Warn(format string, args ...any)  { log("warning", format, args) }
func Error(format string, args ...any) { log("error", format, args) }

func Fatal(format string, args ...any) {
	log("fatal", format, args)
	Exit(1)
}

// Shutdown is how k3s ends when an embedded component fails: with status 0.
func Shutdown(format string, args ...any) {
	Error("Shutdown request received: "+format, args...)
	Exit(0)
}

func Exit(status int) {
	exiting.Lock()
	BeforeExit()
	os.Exit(status)
}

func Check(err error) {
	if err != nil {
		Fatal("Error: %v", err)
	}
}

func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Retry waits without limit for attempt to succeed, and says why every few seconds.
func Retry(waiting string, attempt func() error) {
	logged := time.Now().Add(-4 * time.Second)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Since(logged) > 5*time.Second {
			Info("%s: %v", waiting, err)
			logged = time.Now()
		}
		time.Sleep(pause)
	}
}

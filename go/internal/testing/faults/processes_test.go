//go:build faults

package faults

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

// The test binary doubles as the Go worker.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "start" {
		work(os.Args[2], os.Args[3], check.Must(strconv.ParseInt(os.Args[4], 10, 64)), check.Must(strconv.ParseInt(os.Args[5], 10, 64)))
		return
	}
	os.Exit(m.Run())
}

// A starter starts a worker, whose pid stays its own until reap is called.
type starter func(transport string, arguments ...string) (pid int, reap func())

var kinds = []string{"go", "python", "tensorflow"}

func newStarter(t *testing.T, kind string) starter {
	if kind == "go" {
		return func(transport string, arguments ...string) (int, func()) {
			command := exec.Command(check.Must(os.Executable()), append([]string{"start"}, arguments...)...)
			command.Env, command.Stderr = append(os.Environ(), "TFPLASMA_TRANSPORT="+transport, "GORACE=atexit_sleep_ms=0"), os.Stderr
			check.Must(0, command.Start())
			return command.Process.Pid, func() { _ = command.Wait() }
		}
	}
	forker := exec.Command("../../../../.venv/bin/python", "worker.py", kind)
	forker.Env, forker.Stderr = append(os.Environ(), "TF_CPP_MIN_LOG_LEVEL=3", "OPENBLAS_NUM_THREADS=1", "CUDA_VISIBLE_DEVICES="), os.Stderr
	orders, pids := check.Must(forker.StdinPipe()), check.Must(forker.StdoutPipe())
	check.OK(t, forker.Start())
	t.Cleanup(func() { check.OK(t, errors.Join(orders.Close(), forker.Wait())) })
	return func(transport string, arguments ...string) (pid int, reap func()) {
		check.Must(io.WriteString(orders, "start "+strings.Join(arguments, " ")+" "+transport+"\n"))
		check.Must(fmt.Fscanln(pids, &pid))
		return pid, func() { check.Must(fmt.Fprintln(orders, "reap", pid)) }
	}
}

type worker struct {
	pid     int
	reap    func()
	journal string
}

// ended waits for the worker's end, for up to the given milliseconds.
func (w *worker) ended(milliseconds int) bool {
	fd := check.Must(unix.PidfdOpen(w.pid, 0))
	defer unix.Close(fd)
	for {
		if count, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, milliseconds); !errors.Is(err, unix.EINTR) {
			return check.Must(count, err) > 0
		}
	}
}

func (w *worker) signal(signal unix.Signal) { check.Must(0, unix.Kill(w.pid, signal)) }

//go:build faults

package faults

import (
	"context"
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
	"github.com/tfplasma/tfplasma/go/plasma"
)

// TestMain runs the tests, or acts as the worker that its first argument names.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || goWorkers[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	ctx, journal := context.Background(), check.Must(os.OpenFile(os.Args[3], os.O_WRONLY|os.O_APPEND, 0))
	ending := "failed 0"
	defer func() { check.Must(fmt.Fprintln(journal, ending)) }()
	cycles, number := check.Must(strconv.ParseInt(os.Args[4], 10, 64)), check.Must(strconv.ParseInt(os.Args[5], 10, 64))
	goWorkers[os.Args[1]](ctx, check.Must(plasma.Connect(ctx, os.Args[2])), journal, cycles, number)
	ending = "done 0"
}

// A starter starts a worker. Its pid is not reused until reap is called, so it is safe to signal.
type starter func(transport string, arguments ...string) (pid int, reap func())

var kinds = []string{"go", "python", "tensorflow"}

func newStarter(t *testing.T, kind string) starter {
	if goWorkers[kind] != nil {
		return func(transport string, arguments ...string) (int, func()) {
			command := exec.Command(check.Must(os.Executable()), append([]string{kind}, arguments...)...)
			command.Env = append(os.Environ(), "TFPLASMA_TRANSPORT="+transport, "GORACE=atexit_sleep_ms=0")
			command.Stderr = os.Stderr
			check.Must(0, command.Start())
			return command.Process.Pid, func() { _ = command.Wait() }
		}
	}
	forker := exec.Command("../../../../.venv/bin/python", "worker.py", kind)
	forker.Env = append(os.Environ(), "TF_CPP_MIN_LOG_LEVEL=3", "OPENBLAS_NUM_THREADS=1", "CUDA_VISIBLE_DEVICES=")
	forker.Stderr = os.Stderr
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

// ended waits for up to the given milliseconds, and reports whether the worker has exited.
func (w *worker) ended(milliseconds int) bool {
	fd := check.Must(unix.PidfdOpen(w.pid, 0))
	defer unix.Close(fd)
	for {
		exit := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if count, err := unix.Poll(exit, milliseconds); !errors.Is(err, unix.EINTR) {
			return check.Must(count, err) > 0
		}
	}
}

// awaitProgress returns once the worker has written more to its journal.
func (w *worker) awaitProgress(t *testing.T) {
	size := func() int64 { return check.Must(os.Stat(w.journal)).Size() }
	before := size()
	check.Eventually(t, "a worker is at work", func() bool { return size() > before })
}

func (w *worker) signal(signal unix.Signal) { check.Must(0, unix.Kill(w.pid, signal)) }

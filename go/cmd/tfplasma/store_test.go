package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// The test binary doubles as the command.
func TestMain(m *testing.M) {
	if os.Getenv("TFPLASMA_TEST_RUN_MAIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, arguments ...string) *exec.Cmd {
	self := check.Must(os.Executable())
	cmd := exec.CommandContext(t.Context(), self, arguments...)
	cmd.Env = append(os.Environ(), "TFPLASMA_TEST_RUN_MAIN=1")
	return cmd
}

func startReady(t *testing.T) (*exec.Cmd, *plasma.Client, string) {
	socket := storetest.SocketPath(t)
	readEnd, writeEnd, err := os.Pipe()
	check.OK(t, err)
	defer readEnd.Close()
	cmd := command(t, "store", "-s", socket, "-m", "2GiB", "--ready-fd", "3")
	cmd.ExtraFiles = []*os.File{writeEnd}
	check.OK(t, cmd.Start())
	check.OK(t, writeEnd.Close())
	line := check.Must(io.ReadAll(readEnd))
	check.Equal(t, string(line), "ready\n")
	client := check.Must(plasma.Connect(t.Context(), socket))
	t.Cleanup(func() { _ = client.Close() })
	return cmd, client, socket
}

func stop(t *testing.T, cmd *exec.Cmd, signal os.Signal) {
	check.OK(t, cmd.Process.Signal(signal))
	check.OK(t, cmd.Wait())
}

func TestServesUntilASignalAndRemovesItsSocket(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		cmd, client, socket := startReady(t)
		check.Equal(t, client.Capacity(), 2<<30)
		stop(t, cmd, signal)
		_, err := os.Stat(socket)
		check.Fails(t, err, os.ErrNotExist)
	}
}

func TestUnderPlasmasNamesItTakesPlasmasFlags(t *testing.T) {
	for _, name := range []string{"plasma_store", "/opt/bin/plasma-store-server"} {
		socket := storetest.SocketPath(t)
		cmd := command(t, "-s", socket, "-m", "1000", "-h", "-d", t.TempDir(), "-e", "hashtable://test")
		cmd.Args[0] = name
		check.OK(t, cmd.Start())
		var client *plasma.Client
		check.Eventually(t, "the store is up", func() bool {
			client, _ = plasma.Connect(t.Context(), socket)
			return client != nil
		})
		for id := range byte(2) {
			check.OK(t, client.Put(t.Context(), plasma.ObjectID{id}, make([]byte, 1000), nil))
		}
		spilled := check.Must(client.Get(t.Context(), plasma.ObjectID{0}))
		_, err := client.Get(t.Context(), plasma.ObjectID{1})
		check.Fails(t, err, plasma.ErrFull, "spilled")
		spilled.Release()
		check.OK(t, client.Close())
		stop(t, cmd, syscall.SIGTERM)
	}
}

func pause(t *testing.T, cmd *exec.Cmd) {
	check.OK(t, cmd.Process.Signal(syscall.SIGSTOP))
	var state syscall.WaitStatus
	_, err := syscall.Wait4(cmd.Process.Pid, &state, syscall.WUNTRACED, nil)
	check.OK(t, err)
}

func TestAPutThatMayYetHappenIsNoTimeout(t *testing.T) {
	cmd, client, _ := startReady(t)
	area := check.Must(client.StagingArea(t.Context(), "a", plasma.StagingConfig{}))
	pause(t, cmd)
	err := area.Put(check.Within(t, 10*time.Millisecond), check.Must(plasma.NewTensor([]int32{1})))
	check.Fails(t, err, plasma.ErrOutcomeUnknown)
	check.Equal(t, errors.Is(err, context.DeadlineExceeded), false)

	check.OK(t, cmd.Process.Signal(syscall.SIGCONT))
	stop(t, cmd, syscall.SIGTERM)
}

func TestAContextEndsACallToAStoppedStore(t *testing.T) {
	cmd, client, _ := startReady(t)
	pause(t, cmd)
	_, err := client.Create(check.Within(t, 10*time.Millisecond), plasma.ObjectID{}, 0, nil)
	check.Fails(t, err, context.DeadlineExceeded, "does not answer")

	check.OK(t, cmd.Process.Signal(syscall.SIGCONT))
	check.Eventually(t, "the late create is undone", func() bool {
		return client.Put(t.Context(), plasma.ObjectID{}, nil, nil) == nil
	})
	stop(t, cmd, syscall.SIGTERM)
}

func TestMistakesGetOneLine(t *testing.T) {
	socket := storetest.SocketPath(t)
	for phrase, arguments := range map[string][]string{
		`"memory" not set`:          {"-s", socket},
		`"lots" is not a size`:      {"-s", socket, "-m", "lots"},
		"capacity must be":          {"-s", socket, "-m", "0"},
		"the only one is hashtable": {"-s", socket, "-m", "1", "-e", "redis://x"},
		"--ready-fd 99":             {"-s", socket, "-m", "1", "--ready-fd", "99"},
	} {
		cmd := command(t, append([]string{"store"}, arguments...)...)
		output, _ := cmd.CombinedOutput()
		isOneLine := strings.Count(string(output), "\n") == 1
		if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), phrase) || !isOneLine {
			t.Errorf("%v: %v, with %q; want one line with %q", arguments, cmd.ProcessState, output, phrase)
		}
	}
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/internal/store/memlimit"
	"github.com/tfplasma/tfplasma/go/internal/store/server"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// The states of a finding. python/tfplasma/_doctor.py uses the same.
const (
	fine    = "ok"
	warning = "warning"
	fault   = "fault"
)

// A finding is the result of one check.
type finding struct {
	Check  string `json:"check"`
	State  string `json:"state"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Check this machine and the installation, and say what to mend", Args: cobra.NoArgs,
	}
	asJSON := addJSONFlag(command)
	python := command.Flags().String("python", "",
		"the `interpreter` to check (default: the one that pip installed this for, or else python3)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		findings := slices.Concat(
			[]finding{{Check: "tfplasma", State: fine, Detail: version}, checkSharedMemory(ctx), checkMemory()},
			checkLimits(), checkSocket(ctx), checkPython(ctx, cmp.Or(*python, os.Getenv("TFPLASMA_PYTHON"), "python3")))
		err := printFindings(findings, *asJSON)
		if err == nil && slices.ContainsFunc(findings, func(f finding) bool { return f.State == fault }) {
			err = errors.New("mend the faults above")
		}
		return err
	}
	return command
}

func printFindings(findings []finding, asJSON bool) error {
	if asJSON {
		return printJSON(findings)
	}
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "%-8s %-14s %s\n", f.State, f.Check, printable.Text(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(&text, "%-23s %s\n", "", printable.Text(f.Remedy))
		}
	}
	_, err := fmt.Print(text.String())
	return err
}

func checkSharedMemory(ctx context.Context) finding {
	if err := tryAStore(ctx); err != nil {
		return finding{"Shared memory", fault, err.Error(),
			"A store needs memfd_create, Unix sockets, and a $TMPDIR that is short and can be written."}
	}
	return finding{Check: "Shared memory", State: fine, Detail: "a store starts, and gives back what it was given"}
}

func tryAStore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	socket := filepath.Join(os.TempDir(), fmt.Sprintf("tfplasma-doctor-%d.sock", os.Getpid()))
	running, err := server.Start(server.Config{Socket: socket, Capacity: 4 << 20, Logger: slog.Default()}, nil)
	if err != nil {
		return err
	}
	defer func() {
		running.Stop()
		_ = running.Wait() // The check is over.
	}()
	client, err := plasma.Connect(ctx, socket)
	if err != nil {
		return err
	}
	defer client.Close()
	id, sent := plasma.NewObjectID(), bytes.Repeat([]byte("tfplasma"), 1<<17)
	if err := client.PutFrom(ctx, id, bytes.NewReader(sent), int64(len(sent)), nil); err != nil {
		return err
	}
	object, err := client.Get(ctx, id)
	if err != nil {
		return err
	}
	defer object.Release()
	if !bytes.Equal(object.Data(), sent) {
		return errors.New("an object came back changed")
	}
	return nil
}

func checkMemory() finding {
	const ample = 1 << 30
	tightest := slices.MinFunc(memlimit.Limits(), func(a, b memlimit.Limit) int { return cmp.Compare(a.Room, b.Room) })
	f := finding{Check: "Memory", State: fine, Detail: fmt.Sprintf("%s of %s has %s to spare",
		tightest.Name, bytesize.Format(tightest.Size), bytesize.Format(tightest.Room))}
	if tightest.Room < ample {
		f.State, f.Remedy = warning, "Large writes will be refused. Free some memory, raise the limit, or use --spill."
	}
	return f
}

func checkLimits() []finding {
	const ampleDescriptors = 1024
	var descriptors unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors) // It fails only for an unknown resource.
	files := finding{Check: "ulimit -n", State: fine, Detail: fmt.Sprint(descriptors.Cur, " descriptors")}
	if descriptors.Cur < ampleDescriptors {
		files.State, files.Remedy = warning, "Each client takes one. Raise the hard limit, with ulimit -Hn."
	}
	sizes := finding{Check: "ulimit -v, -f", State: fine, Detail: "they do not limit a store"}
	if capacity := arena.ComfortableCapacity(); capacity < memlimit.Smallest()/4 {
		sizes.State, sizes.Detail = warning, "they limit a private store to "+bytesize.Format(capacity)
		sizes.Remedy = "A store's mappings take addresses and no memory, so raise them if you can."
	}
	return []finding{files, sizes}
}

func checkSocket(ctx context.Context) []finding {
	socket := os.Getenv("TFPLASMA_SOCKET")
	if socket == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := plasma.Connect(ctx, socket)
	if err != nil {
		return []finding{{"Store", fault, err.Error(), "Start a store there, or unset $TFPLASMA_SOCKET."}}
	}
	defer client.Close()
	return []finding{{Check: "Store", State: fine, Detail: socket + " has " + bytesize.Format(client.Capacity())}}
}

func checkPython(ctx context.Context, python string) []finding {
	output, err := exec.CommandContext(ctx, python, "-m", "tfplasma._doctor", version).Output()
	var findings []finding
	if err == nil {
		err = json.Unmarshal(output, &findings)
	}
	if err == nil {
		return findings
	}
	cause := err.Error()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && len(exit.Stderr) > 0 {
		lines := strings.Split(strings.TrimSpace(string(exit.Stderr)), "\n")
		cause = lines[len(lines)-1]
	}
	return []finding{{"Python", warning, python + " cannot use tfplasma: " + cause,
		"The ops and the Python client need the package: pip install it, or name another interpreter with --python."}}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/internal/store/monitor"
	"github.com/tfplasma/tfplasma/go/internal/store/server"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
)

type storeFlags struct {
	socket, memory, directory, externalStore string
	group, httpAddress, logFormat, logLevel  string
	spill, spillLimit                        string
	hugePages, warm, noSpill, evict          bool
	readyFD, parentPID                       int
}

// newStoreCommand returns the command that runs a store. With asPlasma, -h means huge pages and not help, as
// it did for Plasma, and the store is a cache unless it is told where to spill.
func newStoreCommand(name string, asPlasma bool) *cobra.Command {
	var f storeFlags
	command := &cobra.Command{
		Use:   name + " -s SOCKET -m SIZE",
		Short: "Run a store until SIGINT or SIGTERM",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !command.Flags().Changed("evict") {
				f.evict = asPlasma && f.spill == ""
			}
			return runStore(command.Context(), f)
		},
	}
	flags, hugePagesLetter := command.Flags(), ""
	flags.SortFlags = false
	if asPlasma {
		flags.Bool("help", false, "show this help")
		hugePagesLetter = "h"
	}
	flags.StringVarP(&f.socket, "socket", "s", "", "`path` of the socket that clients connect to")
	flags.StringVarP(&f.memory, "memory", "m", "", "capacity: a `size` such as 2GiB, 500MB, 1e9, or 30% of memory")
	flags.StringVarP(&f.directory, "directory", "d", "",
		"keep objects in an unnamed file in this `directory`, not in a memfd")
	flags.BoolVarP(&f.hugePages, "huge-pages", hugePagesLetter, false,
		"use the system's reserved huge pages, if there are enough")
	flags.StringVarP(&f.externalStore, "external-store", "e", "",
		"with the `URL` hashtable://NAME, spill objects to the store's heap and not to a disk")
	flags.StringVar(&f.spill, "spill", "",
		"the `directory` that objects move to when memory is full (default: $TMPDIR or /var/tmp)")
	flags.StringVar(&f.spillLimit, "spill-limit", "", "the most to keep there, as a `size` (default: all the disk "+
		"has with --spill; else 10 times the capacity or 10GiB, up to half of the free space)")
	flags.BoolVar(&f.noSpill, "no-spill", false, "keep objects off the disk, as if that were full")
	flags.BoolVar(&f.evict, "evict", asPlasma, "be a cache: drop objects that have been read when memory is full")
	flags.BoolVar(&f.warm, "warm", false, "take all the memory at start and keep it, so that no write waits for pages")
	flags.StringVar(&f.group, "group", "", "let this `group` open the socket, and so read and overwrite every object")
	flags.StringVar(&f.httpAddress, "http", "", monitor.FlagHelp)
	flags.StringVar(&f.logFormat, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "the least `level` to log: debug, info, warn or error")
	flags.IntVar(&f.readyFD, "ready-fd", 0, "write a line to this `descriptor` and close it: \"ready\", or why not")
	flags.IntVar(&f.parentPID, "parent-pid", 0, "exit when the process with this `pid`, usually the parent, has ended")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("socket"), command.MarkFlagRequired("memory")))
	return command
}

func runStore(ctx context.Context, f storeFlags) error {
	// This check comes first. If the descriptor is not open, one of the store's own files could get its
	// number.
	if _, err := unix.FcntlInt(uintptr(f.readyFD), unix.F_GETFD, 0); f.readyFD != 0 && err != nil {
		return fmt.Errorf("--ready-fd %d: %w", f.readyFD, err)
	}
	signal.Ignore(syscall.SIGPIPE) // The store must survive the exit of whatever reads its log.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if f.parentPID != 0 {
		go func() {
			awaitExit(f.parentPID)
			stop()
		}()
	}
	running, err := startStore(f)
	if f.readyFD != 0 {
		tellStarter(f.readyFD, err)
	}
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, running.Stop)
	return running.Wait()
}

func startStore(f storeFlags) (*server.Server, error) {
	capacity, err := parseCapacity(f.memory)
	if err != nil {
		return nil, fmt.Errorf("--memory: %w", err)
	}
	if f.externalStore != "" && !strings.HasPrefix(f.externalStore, "hashtable:") {
		return nil, fmt.Errorf("--external-store: %q is unknown; the only one is hashtable://NAME", f.externalStore)
	}
	var spillLimit int64
	if f.spillLimit != "" {
		if spillLimit, err = bytesize.Parse(f.spillLimit); err != nil {
			return nil, fmt.Errorf("--spill-limit: %w", err)
		}
	}
	if err := configureLog(f); err != nil {
		return nil, err
	}
	running, err := server.Start(server.Config{
		Socket: f.socket, Capacity: capacity, Directory: f.directory, HugePages: f.hugePages,
		KeepEvicted: f.externalStore != "", Warm: f.warm, Group: f.group, Logger: slog.Default(),
		Spill: f.spill, SpillLimit: spillLimit, NoSpill: f.noSpill, Evict: f.evict,
	}, nil)
	if err != nil {
		return nil, err
	}
	if os.Getenv("GOGC") == "" {
		running.OnLongWork(newCollector().makeHeadroom)
	}
	source := monitor.Source(running.Report)
	if err := monitor.Start(f.httpAddress, source.Health, source); err != nil {
		running.Stop()
		return nil, errors.Join(err, running.Wait())
	}
	if f.readyFD == 0 {
		slog.Info("store ready", "socket", f.socket, "capacity", bytesize.Format(capacity))
	}
	return running, nil
}

// parseCapacity reads a size, or a percentage of the memory that the machine and the process's limits allow.
func parseCapacity(text string) (int64, error) {
	number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%")
	if !isShare {
		return bytesize.Parse(text)
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := percent > 0 && percent <= 100; err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a percentage above 0 and up to 100", text)
	}
	return arena.ShareOfMemory(percent / 100), nil
}

func configureLog(f storeFlags) error {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return fmt.Errorf("--log-level: %q is not debug, info, warn or error", f.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, options)))
	default:
		return fmt.Errorf("--log-format: %q is not text or json", f.logFormat)
	}
	return nil
}

// tellStarter writes "ready", or the failure, to the descriptor of --ready-fd, and closes it.
func tellStarter(fd int, failure error) {
	line := "ready"
	if failure != nil {
		line = failure.Error()
	}
	_, err := syscall.Write(fd, []byte(line+"\n"))
	if err = errors.Join(err, syscall.Close(fd)); err != nil {
		slog.Warn("cannot write to --ready-fd", "error", err)
	}
}

// awaitExit returns once a process has ended. It polls, because the alternatives are wrong: PR_SET_PDEATHSIG
// fires when the thread that started us ends, and a pipe stays open in the parent's forked children.
func awaitExit(pid int) {
	for os.Getppid() == pid || isRunning(pid) {
		time.Sleep(200 * time.Millisecond)
	}
}

// isRunning reports whether the process exists and is not a zombie.
func isRunning(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "\nState:\tZ")
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func newTopCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "top", Short: "Watch memory, rates, queues and who waits on whom", Args: argumentCount(0, 0),
	}
	asJSON := addJSONFlag(command)
	interval := command.Flags().DurationP("interval", "i", time.Second, "`time` between screens")
	count := command.Flags().IntP("count", "n", 0, "stop after this `number` of screens (default: at q or Ctrl-C)")
	return withRemote(command, func(ctx context.Context, r *remote, _ []string) error {
		if *interval <= 0 {
			return errors.New("--interval must be more than 0")
		}
		ctx, quit := context.WithCancel(ctx)
		defer quit()
		show := func(s screen) error { return printJSON(s.now) }
		if !*asJSON {
			show = func(s screen) error {
				_, err := fmt.Println(s)
				return err
			}
			if *count == 0 && term.IsTerminal(int(os.Stdout.Fd())) {
				defer takeTerminal(quit)()
				show = redraw
			}
		}
		if err := watch(ctx, r, *interval, *count, show); ctx.Err() == nil {
			return err
		}
		return nil
	})
}

func watch(ctx context.Context, r *remote, interval time.Duration, count int, show func(screen) error) (err error) {
	s := screen{socket: r.socket}
	s.now, err = r.report(ctx)
	pause := min(interval, 250*time.Millisecond) // The first screen comes soon.
	for shown := 0; err == nil && (count == 0 || shown < count); shown, pause = shown+1, interval {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		s.before = s.now
		if s.now, err = r.report(ctx); err == nil {
			err = show(s)
		}
	}
	return err
}

// takeTerminal switches to the alternate screen, and calls quit on q or Ctrl-C.
func takeTerminal(quit func()) (restore func()) {
	input := int(os.Stdin.Fd())
	state, err := term.MakeRaw(input)
	if err == nil {
		go func() {
			defer quit()
			for key := []byte{0}; !bytes.ContainsAny(key, "qQ\x03\x04"); {
				if _, err := os.Stdin.Read(key); err != nil {
					return
				}
			}
		}()
	}
	fmt.Print("\x1b[?1049h\x1b[?25l")
	return func() {
		fmt.Print("\x1b[?25h\x1b[?1049l")
		if err == nil {
			_ = term.Restore(input, state)
		}
	}
}

func redraw(s screen) error {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width == 0 || height < 2 {
		width, height = 80, 24
	}
	lines, footer := strings.Split(s.String(), "\n"), "q quits"
	if len(lines) >= height {
		lines, footer = lines[:height-1], "q quits; tfplasma stat shows the rest"
	}
	lines = append(lines, footer)
	for i, line := range lines {
		lines[i] = "\x1b[2K" + shorten(line, width)
	}
	_, err = fmt.Print("\x1b[H", strings.Join(lines, "\r\n"), "\x1b[J")
	return err
}

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
)

func addRawFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("raw", false, "move plain bytes, even to or from a .npy file or a pipe")
}

func isNpy(path string, raw bool) bool {
	return !raw && strings.HasSuffix(strings.ToLower(path), ".npy")
}

// transfer calls move with each part of data in turn, and stops if ctx ends. If that takes long, it shows the
// progress on a terminal.
func transfer(ctx context.Context, data []byte, move func([]byte) error) error {
	const pieceSize, period = 8 << 20, 200 * time.Millisecond
	start, done, visible := time.Now(), int64(0), term.IsTerminal(int(os.Stderr.Fd()))
	shownAt := start
	defer func() {
		if !shownAt.Equal(start) {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
	}()
	for piece := range slices.Chunk(data, pieceSize) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := move(piece); err != nil {
			return err
		}
		if done += int64(len(piece)); visible && time.Since(shownAt) > period {
			shownAt = time.Now()
			fmt.Fprintf(os.Stderr, "\r\x1b[K%3d%%  %s of %s  %s/s", 100*done/int64(len(data)), bytesize.Format(done),
				bytesize.Format(int64(len(data))), bytesize.Format(int64(float64(done)/time.Since(start).Seconds())))
		}
	}
	return nil
}

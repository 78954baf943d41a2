package plasma

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const retryInterval = 20 * time.Millisecond

// ConnectWhenReady is like Connect, but waits for a store that has not started yet, or is being restarted. After
// ten seconds it says so once, through slog.Warn.
//
// If ctx ends first, the error matches both ErrUnavailable and that of ctx. It fails at once where waiting
// cannot help: if the path is too long or forbidden, or if what listens there is no store.
func ConnectWhenReady(ctx context.Context, socket string) (*Client, error) {
	retry, longWait := time.NewTicker(retryInterval), time.After(wire.LongWaitSeconds*time.Second)
	defer retry.Stop()
	for {
		client, err := Connect(ctx, socket)
		if !mayStartLater(err) {
			return client, err
		}
		select {
		case <-retry.C:
		case <-longWait:
			slog.Warn("tfplasma: still waiting for a store to start.", "cause", err)
		case <-ctx.Done():
			return nil, fmt.Errorf("%w, until the wait ended: %w", err, ctx.Err())
		}
	}
}

// mayStartLater reports whether a failure to connect means that the socket is missing, has no listener, has too
// many waiting callers, or belongs to a store that is stopping.
func mayStartLater(err error) bool {
	passing := []error{syscall.ENOENT, syscall.ECONNREFUSED, syscall.EAGAIN, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) })
}

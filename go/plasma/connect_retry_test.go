package plasma_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

func TestConnectWhenReadyWaitsForTheStore(t *testing.T) {
	for _, leftBehind := range []bool{false, true} {
		socket := storetest.SocketPath(t)
		if leftBehind { // A store that was killed leaves its socket's file.
			listener := check.Must(net.ListenUnix("unix", &net.UnixAddr{Name: socket}))
			listener.SetUnlinkOnClose(false)
			check.OK(t, listener.Close())
		}
		var client *plasma.Client
		connected := make(chan error)
		go func() {
			var err error
			client, err = plasma.ConnectWhenReady(t.Context(), socket)
			connected <- err
		}()
		time.Sleep(50 * time.Millisecond)
		storetest.Start(t, store.Config{Socket: socket, Capacity: 4096})
		check.OK(t, <-connected)
		check.Equal(t, client.Capacity(), 4096)
		check.OK(t, client.Close())
	}
}

func TestConnectWhenReadyEndsWithItsContext(t *testing.T) {
	socket := storetest.SocketPath(t)
	_, err := plasma.ConnectWhenReady(check.Within(t, 50*time.Millisecond), socket)
	check.Fails(t, err, plasma.ErrUnavailable, socket)
	check.Fails(t, err, context.DeadlineExceeded)
}

func TestConnectWhenReadyDoesNotWaitInVain(t *testing.T) {
	t.Setenv("TFPLASMA_SOCKET", "")
	check.Fails(t, check.ErrorOf(plasma.ConnectWhenReady(t.Context(), "")), plasma.ErrInvalid)
	tooLong := storetest.SocketPath(t) + strings.Repeat("x", 200)
	check.Fails(t, check.ErrorOf(plasma.ConnectWhenReady(t.Context(), tooLong)), nil, tooLong)
}

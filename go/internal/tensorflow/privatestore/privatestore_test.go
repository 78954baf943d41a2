package privatestore

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func TestItStartsUnderALimitOnTheSizeOfFiles(t *testing.T) {
	const limit = 64 << 20
	var usual unix.Rlimit
	check.OK(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	check.OK(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: usual.Max}))
	socket, err := start()
	check.OK(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &usual))
	check.OK(t, err)
	client := check.Must(plasma.Connect(t.Context(), socket))
	defer client.Close()
	check.Equal(t, client.Capacity(), limit/2)
}

package store_test

import (
	"bytes"
	"errors"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

var connect = storetest.Connect

func TestSocketIsPrivateAndRemovedOnClose(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100 << 30})
	info := check.Must(os.Stat(running.Socket()))
	check.Equal(t, info.Mode().Perm(), 0o600)
	check.Equal(t, connect(t, running).Capacity(), 100<<30)
	check.OK(t, running.Close())
	_, err := os.Stat(running.Socket())
	check.Fails(t, err, os.ErrNotExist)
}

func TestRefusesALiveSocketAndForeignFiles(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 1})
	_, err := store.Start(store.Config{Socket: running.Socket(), Capacity: 2})
	check.Fails(t, err, nil, "already listening")
	check.Equal(t, connect(t, running).Capacity(), 1)

	path := storetest.SocketPath(t)
	check.OK(t, os.WriteFile(path, []byte("precious"), 0o600))
	_, err = store.Start(store.Config{Socket: path, Capacity: 1})
	check.Fails(t, err, nil, "neither a socket nor an empty file")
	contents := check.Must(os.ReadFile(path))
	check.Equal(t, string(contents), "precious")
}

func TestReplacesAStaleSocketOrAPlaceholder(t *testing.T) {
	stale, placeholder := storetest.SocketPath(t), storetest.SocketPath(t)
	listener := check.Must(net.ListenUnix("unix", &net.UnixAddr{Name: stale}))
	listener.SetUnlinkOnClose(false)
	check.OK(t, listener.Close())
	check.OK(t, os.WriteFile(placeholder, nil, 0o600))
	for _, path := range []string{stale, placeholder} {
		check.Equal(t, connect(t, storetest.Start(t, store.Config{Socket: path, Capacity: 7})).Capacity(), 7)
	}
}

func TestBadConfigurationsNameTheCause(t *testing.T) {
	path := storetest.SocketPath(t)
	for phrase, config := range map[string]store.Config{
		"capacity":   {Socket: path},
		"empty":      {Capacity: 1},
		"107":        {Socket: path + strings.Repeat("x", 100), Capacity: 1},
		"/no/such":   {Socket: path, Capacity: 1, Directory: "/no/such"},
		"/no/socket": {Socket: "/no/socket", Capacity: 1},
	} {
		_, err := store.Start(config)
		check.Fails(t, err, nil, phrase)
	}
}

func TestDirectoryShowsNoFile(t *testing.T) {
	directory := t.TempDir()
	client := connect(t, storetest.Start(t, store.Config{Capacity: 8 << 20, Directory: directory}))
	data := bytes.Repeat([]byte{7}, 3<<20)
	check.OK(t, client.Put(t.Context(), plasma.ObjectID{}, data, nil))
	object := check.Must(client.Get(t.Context(), plasma.ObjectID{}))
	defer object.Release()
	check.Equal(t, object.Data(), data)
	entries := check.Must(os.ReadDir(directory))
	check.Equal(t, len(entries), 0)
}

func TestAFullDirectoryIsAnErrorAndNotASignal(t *testing.T) {
	directory := t.TempDir()
	err := unix.Mount("tmpfs", directory, "tmpfs", 0, "size=8m")
	if errors.Is(err, unix.EPERM) {
		t.Skip("needs the privilege to mount a small tmpfs")
	}
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, unix.Unmount(directory, unix.MNT_DETACH)) })
	client := connect(t, storetest.Start(t, store.Config{Capacity: 18 << 20, Directory: directory}))

	put := func(id byte, size int) error {
		return client.Put(t.Context(), plasma.ObjectID{id}, make([]byte, size), nil)
	}
	check.Fails(t, put(1, 16<<20), plasma.ErrFull, directory, "16 MiB", "8 MiB")
	check.OK(t, put(1, 7<<20+5))
	check.Fails(t, put(2, 16<<20), plasma.ErrFull, directory)
	survived := check.Must(client.Contains(t.Context(), plasma.ObjectID{1}))
	check.Equal(t, survived, true)
}

func TestReservedHugePages(t *testing.T) {
	free, _ := os.ReadFile("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
	if pages, _ := strconv.Atoi(strings.TrimSpace(string(free))); pages < 16 {
		t.Skip("needs a machine with 16 free huge pages (vm.nr_hugepages)")
	}
	client := connect(t, storetest.Start(t, store.Config{Capacity: 8 << 20, HugePages: true}))
	for size := 1; size <= 8<<20; size *= 3 {
		id, data := plasma.NewObjectID(), bytes.Repeat([]byte{byte(size)}, size)
		check.OK(t, client.Put(t.Context(), id, data, nil))
		object := check.Must(client.Get(t.Context(), id))
		check.Equal(t, bytes.Equal(object.Data(), data), true)
		object.Release()
	}
	maps := check.Must(os.ReadFile("/proc/self/smaps_rollup"))
	check.Equal(t, regexp.MustCompile(`_Hugetlb: +[1-9]`).Match(maps), true)
}

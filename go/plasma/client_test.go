package plasma_test

import (
	"bytes"
	"context"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

var a, b, c = plasma.ObjectID{'a'}, plasma.ObjectID{'b'}, plasma.ObjectID{'c'}

var connect = storetest.Connect

func twoClients(t *testing.T, capacity int64) (*plasma.Client, *plasma.Client) {
	running := storetest.Start(t, store.Config{Capacity: capacity})
	return connect(t, running), connect(t, running)
}

func get(t *testing.T, client *plasma.Client, id plasma.ObjectID) *plasma.Object {
	object := check.Must(client.Get(t.Context(), id))
	t.Cleanup(object.Release)
	return object
}

func list(t *testing.T, client *plasma.Client) map[plasma.ObjectID]plasma.ObjectInfo {
	listing := check.Must(client.List(t.Context()))
	byID := map[plasma.ObjectID]plasma.ObjectInfo{}
	for _, info := range listing {
		byID[info.ID] = info
	}
	return byID
}

func soon(t *testing.T) context.Context { return check.Within(t, 30*time.Millisecond) }

// waitFor starts a get, and returns once the store has it.
func waitFor(t *testing.T, client *plasma.Client, id plasma.ObjectID) <-chan error {
	marker := plasma.NewObjectID()
	check.OK(t, client.Put(t.Context(), marker, nil, nil))
	done := make(chan error, 1)
	go func() {
		found, err := client.GetAll(t.Context(), marker, id)
		for _, object := range found {
			object.Release()
		}
		done <- err
	}()
	check.Eventually(t, "the get waits", func() bool { return list(t, client)[marker].Holders != nil })
	return done
}

func TestPutAndGetAtEverySize(t *testing.T) {
	writer, reader := twoClients(t, 32<<20)
	for _, size := range []int{0, 1, 32<<10 - 4, 32 << 10, 9<<20 + 1} {
		id, data := plasma.NewObjectID(), bytes.Repeat([]byte{1, 2, 3}, size)[:size]
		check.OK(t, writer.Put(t.Context(), id, data, []byte("meta")))
		object := get(t, reader, id)
		check.Equal(t, bytes.Equal(object.Data(), data), true)
		check.Equal(t, string(object.Metadata()), "meta")
		check.Fails(t, writer.Put(t.Context(), id, data, nil), plasma.ErrExists, id.String())
	}
}

func TestReadersCannotWrite(t *testing.T) {
	client, _ := twoClients(t, 100)
	check.OK(t, client.Put(t.Context(), a, []byte{1}, nil))
	data := get(t, client, a).Data()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { check.Equal(t, []any{recover() != nil, data[0]}, []any{true, byte(1)}) }()
	data[0] = 2
}

func TestADraftIsInvisibleUntilSealed(t *testing.T) {
	writer, reader := twoClients(t, 100)
	check.Must(writer.Create(t.Context(), a, 3, nil)).Abort()
	draft := check.Must(reader.Create(t.Context(), a, 3, nil))
	defer draft.Abort()
	copy(draft.Data(), "abc")
	_, err := writer.Get(soon(t), a)
	check.Fails(t, err, context.DeadlineExceeded, "not sealed")

	done := waitFor(t, writer, a)
	check.OK(t, draft.Seal(t.Context()))
	check.OK(t, <-done)
	check.Equal(t, draft.Data(), nil)
	check.Fails(t, draft.Seal(t.Context()), plasma.ErrInvalid)
	check.Equal(t, string(get(t, writer, a).Data()), "abc")
	_, err = writer.Create(t.Context(), b, -1, nil)
	check.Fails(t, err, plasma.ErrInvalid)
}

func TestACacheSparesHeldAndPinnedObjects(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 30, Evict: true})
	client, other := connect(t, running), connect(t, running)
	ten := make([]byte, 10)
	check.OK(t, other.Put(t.Context(), a, ten, nil, plasma.Pinned()))
	check.OK(t, other.Close())
	check.OK(t, client.Put(t.Context(), b, ten, nil))
	check.OK(t, client.Put(t.Context(), c, ten, nil))
	held := get(t, client, b)
	get(t, client, c).Release()

	check.Fails(t, client.Put(t.Context(), plasma.NewObjectID(), make([]byte, 11), nil),
		plasma.ErrFull, "11 bytes", "20 B is held")
	check.Equal(t, len(list(t, client)), 3)
	check.OK(t, client.Put(t.Context(), plasma.NewObjectID(), ten, nil))
	_, err := client.GetAll(t.Context(), a, c)
	check.Fails(t, err, plasma.ErrNotFound, c.String(), "evicted")
	check.Fails(t, client.Pin(t.Context(), c), plasma.ErrNotFound)

	held.Release()
	check.OK(t, client.Unpin(t.Context(), a))
	check.OK(t, client.Put(t.Context(), c, make([]byte, 30), nil))
}

func TestAStoreLosesNothingByDefault(t *testing.T) {
	client, _ := twoClients(t, 30)
	for range 2 {
		for number := range byte(10) {
			id, want := plasma.ObjectID{number}, bytes.Repeat([]byte{number}, 10)
			if !check.Must(client.Contains(t.Context(), id)) {
				check.OK(t, client.Put(t.Context(), id, want, nil))
			}
			object := get(t, client, id)
			check.Equal(t, object.Data(), want)
			object.Release()
		}
		check.Equal(t, len(list(t, client)), 10)
	}
}

func TestAViewOutlivesDeleteAndClose(t *testing.T) {
	reader, other := twoClients(t, 2000)
	sevens := bytes.Repeat([]byte{7}, 1000)
	check.OK(t, reader.Put(t.Context(), a, sevens, nil))
	object := get(t, reader, a)
	check.OK(t, reader.Close())
	check.OK(t, other.Delete(t.Context(), a))
	for range 10 {
		check.OK(t, other.Put(t.Context(), plasma.NewObjectID(), bytes.Repeat([]byte{9}, 1000), nil))
	}
	check.Equal(t, object.Data(), sevens)
	info := list(t, other)[a]
	check.Equal(t, []any{info.PendingDelete, info.Holders}, []any{true, []int{os.Getpid()}})
	object.Release()
	present := check.Must(other.Contains(t.Context(), a))
	check.Equal(t, present, false)
}

func TestAReleaseIsSeenByTheNextRequestOfAnyClient(t *testing.T) {
	writer, reader := twoClients(t, 10)
	for range 2000 {
		id := plasma.NewObjectID()
		check.OK(t, writer.Put(t.Context(), id, make([]byte, 10), nil))
		get(t, reader, id).Release()
	}
}

func TestABurstOfReleasesIsSeenByTheNextListing(t *testing.T) {
	reader, other := twoClients(t, 10)
	check.OK(t, other.Put(t.Context(), plasma.ObjectID{}, nil, nil))
	found := check.Must(reader.GetAll(t.Context(), make([]plasma.ObjectID, 50000)...))
	for _, object := range found {
		object.Release()
	}
	check.Equal(t, list(t, other)[plasma.ObjectID{}].Holders, nil)
}

func TestCloseEndsWaitsAndAbortsDrafts(t *testing.T) {
	client, other := twoClients(t, 100)
	draft := check.Must(client.Create(t.Context(), b, 1, nil))
	defer draft.Abort()
	done := waitFor(t, client, a)
	check.OK(t, client.Close())
	check.Fails(t, <-done, plasma.ErrClosed)
	check.Fails(t, draft.Seal(t.Context()), plasma.ErrClosed)
	check.Fails(t, client.Delete(t.Context(), a), plasma.ErrClosed)
	check.OK(t, other.Put(t.Context(), b, []byte{1}, nil))
	draft.Data()[0] = 2
	check.Equal(t, get(t, other, b).Data(), []byte{1})
}

func TestADeadStoreFailsWaitsAndANewOneIsFound(t *testing.T) {
	first := storetest.Start(t, store.Config{Capacity: 100})
	client := connect(t, first)
	check.OK(t, client.Put(t.Context(), a, []byte("kept"), nil))
	object := get(t, client, a)
	done := waitFor(t, client, b)
	check.OK(t, first.Close())
	check.Fails(t, <-done, plasma.ErrUnavailable, first.Socket())
	check.Fails(t, client.Delete(t.Context(), a), plasma.ErrUnavailable, first.Socket())

	storetest.Start(t, store.Config{Socket: first.Socket(), Capacity: 100})
	check.OK(t, client.Put(t.Context(), a, []byte("anew"), nil))
	check.Equal(t, string(object.Data()), "kept")
}

func TestManyGoroutinesShareOneClient(t *testing.T) {
	client, _ := twoClients(t, 64<<20)
	var group sync.WaitGroup
	for worker := range 16 {
		group.Go(func() {
			for i := range 100 {
				id, data := plasma.NewObjectID(), bytes.Repeat([]byte{byte(worker)}, 1+i*1000)
				group.Go(func() {
					if err := client.Put(t.Context(), id, data, nil, plasma.Pinned()); err != nil {
						t.Error(err)
					}
				})
				object, err := client.Get(t.Context(), id)
				if err != nil || !bytes.Equal(object.Data(), data) || client.Delete(t.Context(), id) != nil {
					t.Errorf("object %s did not come through: %v", id, err)
					return
				}
				object.Release()
			}
		})
	}
	group.Wait()
	check.Equal(t, len(list(t, client)), 0)
}

func TestAnEmptySocketMeansTheEnvironment(t *testing.T) {
	t.Setenv("TFPLASMA_SOCKET", "")
	_, err := plasma.Connect(t.Context(), "")
	check.Fails(t, err, plasma.ErrInvalid, "TFPLASMA_SOCKET")
	t.Setenv("TFPLASMA_SOCKET", storetest.Start(t, store.Config{Capacity: 42}).Socket())
	client := check.Must(plasma.Connect(t.Context(), ""))
	defer client.Close()
	check.Equal(t, client.Capacity(), 42)
}

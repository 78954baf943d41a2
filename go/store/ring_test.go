package store_test

import (
	"bytes"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

// A ringClient can use its ring properly, as a ring.End, or damage it as plain bytes.
type ringClient struct {
	rawClient
	end    *ring.End
	memory []byte
}

func greetWithRing(t *testing.T, running *store.Store) ringClient {
	c, control := dialRaw(t, running), shm.NewControlBuffer(2)
	c.send(wire.Hello(wire.RingVersion))
	_, size, _, _, err := c.Conn.(*net.UnixConn).ReadMsgUnix(make([]byte, 100), control)
	check.OK(t, err)
	fds := shm.DescriptorsIn(control[:size])
	defer unix.Close(fds[0])
	defer unix.Close(fds[1])
	end, err := ring.Open(fds[1])
	check.OK(t, err)
	memory, err := unix.Mmap(fds[1], 0, ring.FileSize, unix.PROT_WRITE, unix.MAP_SHARED)
	check.OK(t, err)
	t.Cleanup(func() {
		end.Close()
		check.OK(t, unix.Munmap(memory))
	})
	return ringClient{c, end, memory}
}

func (c ringClient) post(frames []byte) {
	check.Equal(c.t, c.end.Write(frames), len(frames))
	c.send([]byte{0})
}

func TestAClientThatScribblesOnItsRingHarmsOnlyItself(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 1 << 20})
	client, random, data := connect(t, running), rand.NewChaCha8([32]byte{}), bytes.Repeat([]byte{7}, 1000)
	for round := range 200 {
		id := plasma.NewObjectID()
		check.OK(t, client.Put(t.Context(), id, data, nil))
		vandal := greetWithRing(t, running)
		vandal.post(frame(wire.KindOfGet).Bool(false).IDs([]wire.ID{wire.ID(id)}).Finish(1))
		check.Eventually(t, "it has the object", vandal.end.Readable)
		for range 8 {
			if at := 128 * (random.Uint64() % 8); round%2 == 0 { // Set one position or flag to a plausible value.
				_, _ = random.Read(vandal.memory[at:][:2])
			} else {
				_, _ = random.Read(vandal.memory)
			}
			vandal.send([]byte{0})
			check.OK(t, client.Delete(t.Context(), id))
		}
		object, err := client.Get(t.Context(), id) // The delete waits for the vandal's hold.
		check.OK(t, err)
		check.Equal(t, object.Data(), data)
		object.Release()
		check.OK(t, vandal.Close())
		check.Equal(t, len(list(t, client)), 0)
	}
}

func TestAClientThatNeverReadsItsRingHoldsUpNoOne(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100})
	client, deaf := connect(t, running), greetWithRing(t, running)
	for i := range 200 {
		check.OK(t, client.Put(t.Context(), plasma.ObjectID{byte(i)}, nil, nil))
	}
	deaf.post(frame(wire.KindOfGet).Bool(false).IDs([]wire.ID{{}}).Finish(1))
	deaf.post(slices.Repeat(frame(wire.KindOfList).Finish(1), 1000))
	check.Equal(t, len(list(t, client)), 200)
	deaf.post(frame(wire.KindOfRelease).Handle(1).U64(1).Finish(0))
	isHeld := func(info plasma.ObjectInfo) bool { return info.Holders != nil }
	check.Equal(t, slices.ContainsFunc(list(t, client), isHeld), false)
}

func TestMessagesLargerThanTheRing(t *testing.T) {
	client := connect(t, storetest.Start(t, store.Config{Capacity: 100}))
	check.OK(t, client.Put(t.Context(), plasma.ObjectID{}, []byte{1}, nil))
	found, err := client.GetAll(t.Context(), make([]plasma.ObjectID, 200_000)...)
	check.OK(t, err)
	for _, object := range found {
		object.Release()
	}
	check.Equal(t, list(t, client)[0].Holders, nil)
}

func TestAGetAllocatesNothingInTheStore(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100})
	check.OK(t, connect(t, running).Put(t.Context(), plasma.ObjectID{}, []byte{1}, nil))
	c, reply, doorbell := greetWithRing(t, running), make([]byte, 0, 100), []byte{0}
	requests := slices.Concat(
		frame(wire.KindOfGet).Bool(true).IDs([]wire.ID{{}}).Finish(1),
		frame(wire.KindOfRelease).Handle(1).U64(1).Bool(false).Finish(0),
	)
	check.Equal(t, testing.AllocsPerRun(1000, func() {
		c.end.Write(requests)
		for !c.end.Readable() {
			if c.end.ClaimDoorbell() {
				c.send(doorbell)
			}
			runtime.Gosched()
		}
		_, _ = c.end.Read(reply)
	}), 0)
}

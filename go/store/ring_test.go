package store_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

func TestAClientThatScribblesOnItsRingHarmsOnlyItself(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 1 << 20})
	client, random, data := connect(t, running), rand.NewChaCha8([32]byte{}), bytes.Repeat([]byte{7}, 1000)
	for round := range 200 {
		id := plasma.NewObjectID()
		check.OK(t, client.Put(t.Context(), id, data, nil))
		vandal := storetest.Greet(t, running.Socket())
		check.Must(vandal.Write(frame(wire.KindOfGet).Bool(false).IDs([]wire.ID{wire.ID(id)}).Finish(1)))
		check.Eventually(t, "it has the object", vandal.End.Readable)
		for range 8 {
			if at := 128 * (random.Uint64() % 8); round%2 == 0 { // Set one position or flag to a plausible value.
				_, _ = random.Read(vandal.Memory[at:][:2])
			} else {
				_, _ = random.Read(vandal.Memory)
			}
			vandal.RingDoorbell()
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
	c, reply, doorbell := storetest.Greet(t, running.Socket()), make([]byte, 0, 100), []byte{0}
	requests := slices.Concat(
		frame(wire.KindOfGet).Bool(true).IDs([]wire.ID{{}}).Finish(1),
		frame(wire.KindOfRelease).Handle(1).U64(1).Bool(false).Finish(0),
	)
	check.Equal(t, testing.AllocsPerRun(1000, func() {
		c.End.Write(requests)
		for !c.End.Readable() {
			if c.End.ClaimDoorbell() {
				check.Must(c.Conn.Write(doorbell))
			}
			runtime.Gosched()
		}
		_, _ = c.End.Read(reply)
	}), 0)
}

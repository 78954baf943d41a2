package store_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

// A rawClient writes whatever a test tells it to.
type rawClient struct {
	net.Conn
	t testing.TB
}

func greet(t testing.TB, running *store.Store) rawClient {
	return rawClient{storetest.Greet(t, running.Socket()), t}
}

func (c rawClient) send(b []byte) {
	_, err := c.Write(b)
	check.OK(c.t, err)
}

func (c rawClient) reply() error {
	encoded := make([]byte, wire.HeaderSize)
	_, err := io.ReadFull(c, encoded)
	check.OK(c.t, err)
	header := wire.ParseHeader(encoded)
	body := make([]byte, header.Size)
	_, err = io.ReadFull(c, body)
	check.OK(c.t, err)
	if header.Kind != 0 {
		return wire.Errorf(wire.Code(header.Kind), "%s", body)
	}
	return nil
}

func (c rawClient) call(request wire.Frame) error {
	c.send(request.Finish(1))
	return c.reply()
}

func frame(kind uint32) wire.Frame { return wire.NewFrame(nil, kind) }

func list(t testing.TB, client *plasma.Client) []plasma.ObjectInfo {
	return check.Must(client.List(t.Context()))
}

func TestMalformedRequestsGetErrorsAndTheConnectionGoesOn(t *testing.T) {
	c := greet(t, storetest.Start(t, store.Config{Capacity: 100}))
	check.Fails(t, c.call(frame(999)), wire.Unimplemented, "999")
	check.Fails(t, c.call(append(frame(wire.KindOfContains), make([]byte, 19)...)), wire.InvalidArgument)
	check.Fails(t, c.call(frame(wire.KindOfDelete).U32(1<<31)), wire.InvalidArgument)
	tooMany := make([]wire.ID, wire.MaxIDs+1)
	check.Fails(t, c.call(frame(wire.KindOfDelete).IDs(tooMany)), wire.InvalidArgument, "at most")
	check.Fails(t, c.call(frame(wire.KindOfCreate).ID(wire.ID{}).I64(-1).I64(0)), wire.InvalidArgument, "-1")
	check.Fails(t, c.call(frame(wire.KindOfPut).ID(wire.ID{}).I64(5).I64(0).Bool(false)), wire.InvalidArgument)
	check.Fails(t, c.call(frame(wire.KindOfSeal).Handle(1).Bool(false)), wire.NotFound)
	check.OK(t, c.call(frame(wire.KindOfCreate).ID(wire.ID{}).I64(1).I64(0)))
	check.OK(t, c.call(frame(wire.KindOfSeal).Handle(1).Bool(false)))
	check.Fails(t, c.call(frame(wire.KindOfSeal).Handle(1).Bool(false)), wire.FailedPrecondition, "already sealed")
}

// Request numbers wrap around. Here every request has the number 1.
func TestGivingUpARequestUndoesNoEarlierOneOfItsNumber(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 1 << 20})
	client := connect(t, running)
	area, c := check.Must(client.StagingArea(t.Context(), "a", plasma.StagingConfig{})), greet(t, running)
	take := wire.TakeRequest{Spec: wire.Spec{Name: "a"}, What: wire.Next{Count: 1}}
	sizeAfterGivingUp := func(requests ...wire.Frame) int64 {
		check.OK(t, area.Clear(t.Context()))
		check.OK(t, area.Put(t.Context(), check.Must(plasma.NewTensor([]int32{1}))))
		for _, request := range requests {
			check.OK(t, c.call(request))
		}
		c.send(frame(wire.KindOfGiveUp).Finish(1))
		check.OK(t, c.call(frame(wire.KindOfList)))
		return int64(check.Must(area.Size(t.Context())))
	}
	check.Equal(t, sizeAfterGivingUp(take.Frame(nil)), 1)
	check.Equal(t, sizeAfterGivingUp(take.Frame(nil), frame(wire.KindOfList)), 0)
}

func TestABrokenClientKeepsItsHoldsUntilItHangsUp(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100})
	client, broken := connect(t, running), greet(t, running)
	check.OK(t, broken.call(frame(wire.KindOfCreate).ID(wire.ID{}).I64(100).I64(0)))
	broken.send(wire.Frame(nil).U64(1 << 60).U32(1).U32(wire.KindOfPut))
	check.Fails(t, broken.reply(), wire.InvalidArgument, "at most")
	check.Equal(t, len(list(t, client)), 1)
	check.OK(t, broken.Close())
	check.Equal(t, len(list(t, client)), 0)
}

func TestAnUnknownProtocolIsTurnedAway(t *testing.T) {
	c := rawClient{storetest.Dial(t, storetest.Start(t, store.Config{Capacity: 100}).Socket()), t}
	c.send([]byte("GET / HTTP/1.1\r\n"))
	_, err := c.Read(make([]byte, 1))
	check.Fails(t, err, io.EOF)
}

func TestAClientOfAnotherReleaseIsToldBothVersionsAndTheRemedy(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100})
	for _, version := range []uint32{1, 2, wire.Version + 1} {
		c := rawClient{storetest.Dial(t, running.Socket()), t}
		c.send(wire.Hello{Version: version}.Append([]byte(wire.Magic)))
		check.Fails(t, c.reply(), wire.Unavailable,
			fmt.Sprint("client speaks version ", version), fmt.Sprint("store version ", wire.Version), "one release")
	}
}

func TestSilentAndDeafClientsHoldUpNoOne(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100})
	client, silent, deaf := connect(t, running), greet(t, running), greet(t, running)
	for i := range 200 {
		check.OK(t, client.Put(t.Context(), plasma.ObjectID{byte(i)}, nil, nil))
	}
	request := frame(wire.KindOfList).Finish(1)
	silent.send(request[:7])
	check.OK(t, deaf.call(frame(wire.KindOfGet).Bool(false).IDs([]wire.ID{{}})))
	const unread = 1000 // This makes about 12 MB of replies.
	deaf.send(slices.Repeat(request, unread))
	check.Equal(t, len(list(t, client)), 200)

	// The store handles the client's release even while its other requests wait.
	deaf.send(frame(wire.KindOfRelease).Handle(1).U64(1).Bool(false).Finish(0))
	isHeld := func(info plasma.ObjectInfo) bool { return info.Holders != nil }
	check.Equal(t, slices.ContainsFunc(list(t, client), isHeld), false)

	silent.send(request[7:])
	check.OK(t, silent.reply())
	for range unread {
		check.OK(t, deaf.reply())
	}
}

func TestCancellingACreateLeavesNothing(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 64 << 20})
	c := greet(t, running)
	create := frame(wire.KindOfCreate).ID(wire.ID{}).I64(64 << 20).I64(0).Finish(1)
	c.send(slices.Concat(create, frame(wire.KindOfCancel).Finish(1)))
	check.Fails(t, c.reply(), wire.WaitEnded)
	check.Equal(t, len(list(t, connect(t, running))), 0)
}

func TestADeviceOutlastsItsProcess(t *testing.T) {
	running := storetest.Start(t, store.Config{Capacity: 100})
	client, writer := connect(t, running), greet(t, running)
	check.Fails(t, writer.call(frame(wire.KindOfLock).I64(-1)), wire.InvalidArgument, "no piece")
	check.OK(t, writer.call(frame(wire.KindOfLock).I64(0)))
	check.OK(t, writer.call(frame(wire.KindOfCreate).ID(wire.ID{}).I64(60).I64(0)))
	check.OK(t, writer.Close())
	check.Equal(t, len(list(t, client)), 0)
	check.OK(t, client.Put(t.Context(), plasma.ObjectID{}, nil, nil)) // The id is free at once, and the memory later.
	put := func() error { return client.Put(t.Context(), plasma.ObjectID{1}, make([]byte, 60), nil) }
	check.Fails(t, put(), wire.ResourceExhausted)
	check.Eventually(t, "the memory is free", func() bool { return put() == nil })
}

func TestCancellingALockLeavesNothing(t *testing.T) {
	c := greet(t, storetest.Start(t, store.Config{Capacity: 100}))
	for piece := range int64(2) { // This store allows two pieces to be page-locked.
		c.send(slices.Concat(frame(wire.KindOfLock).I64(piece).Finish(1), frame(wire.KindOfCancel).Finish(1)))
		check.Fails(t, c.reply(), wire.WaitEnded)
	}
	for _, piece := range []int64{5, 6} {
		check.Eventually(t, "there is room", func() bool { return c.call(frame(wire.KindOfLock).I64(piece)) == nil })
	}
	check.Fails(t, c.call(frame(wire.KindOfLock).I64(7)), wire.ResourceExhausted)
	c.send(frame(wire.KindOfUnlock).I64(5).Finish(0))
	check.OK(t, c.call(frame(wire.KindOfLock).I64(7)))
}

func FuzzRequests(f *testing.F) {
	id := wire.ID{1}
	f.Add(slices.Concat(
		frame(wire.KindOfGet).Bool(true).IDs([]wire.ID{id, id}).Finish(1),
		frame(wire.KindOfCreate).ID(id).I64(10).I64(2).Finish(2),
		frame(wire.KindOfSeal).Handle(1).Bool(true).Finish(3),
		frame(wire.KindOfAdopt).U64(1).U32(1).Handle(1).Finish(4),
		frame(wire.KindOfAbort).Handle(1).Finish(5),
		frame(wire.KindOfCancel).Finish(1),
		frame(wire.KindOfRelease).Handle(1).U64(2).Bool(false).Finish(0),
		append(frame(wire.KindOfPut).ID(wire.ID{2}).I64(1).I64(0).Bool(false), 7).Finish(6),
		frame(wire.KindOfPin).ID(id).Bool(false).Finish(7),
		frame(wire.KindOfDelete).IDs([]wire.ID{id}).Finish(8),
		frame(wire.KindOfList).Finish(9),
		frame(wire.KindOfSetQuota).I64(20).Finish(10),
		frame(wire.KindOfHash).ID(wire.ID{2}).Finish(11),
		frame(wire.KindOfCreate).ID(wire.ID{3}).I64(10).I64(0).Finish(12),
		frame(wire.KindOfRelease).Handle(3).U64(1).Bool(true).Finish(0),
		frame(wire.KindOfReclaim).ID(wire.ID{3}).Finish(13),
		frame(wire.KindOfEvict).I64(1).Finish(14),
		frame(wire.KindOfLock).I64(0).Finish(15),
		frame(wire.KindOfUnlock).I64(0).Finish(0),
	))
	f.Fuzz(func(t *testing.T, input []byte) {
		storetest.Survives(t, input, true)
	})
}

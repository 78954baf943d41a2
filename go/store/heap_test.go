package store_test

import (
	"flag"
	"runtime"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
)

var repeats = flag.Int("repeats", 5000, "how often the test of the heap makes each call")

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // A sync.Pool takes two collections to empty.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheHeapStaysFlatWhileAViewIsKept(t *testing.T) {
	ctx, client := t.Context(), storetest.Client(t, 1<<20)
	kept, spare, one := plasma.ObjectID{1}, plasma.ObjectID{2}, check.Must(plasma.NewTensor([]int8{1}, 1))
	open := func(name string) *plasma.StagingArea {
		return check.Must(client.StagingArea(ctx, name, plasma.StagingConfig{}))
	}
	peeked, passed := open("peeked"), open("passed")
	barrier := check.Must(client.Barrier(ctx, "barrier", plasma.BarrierConfig{
		Components: []plasma.Component{{DType: plasma.Int8, Shape: []int64{}}},
	}))
	check.OK(t, client.Put(ctx, kept, nil, nil))
	check.OK(t, peeked.Put(ctx, one))
	defer check.Must(client.Get(ctx, kept)).Release()
	defer check.Must(peeked.Peek(ctx, 0)).Release()

	for name, call := range map[string]func(){
		"get":      func() { check.Must(client.Get(ctx, kept)).Release() },
		"contains": func() { check.Must(client.Contains(ctx, kept)) },
		"list":     func() { check.Must(client.List(ctx)) },
		"pin":      func() { check.OK(t, client.Pin(ctx, kept)) },
		"abort":    func() { check.Must(client.Create(ctx, spare, 1, nil)).Abort() },
		"peek":     func() { check.Must(peeked.Peek(ctx, 0)).Release() },
		"size":     func() { check.Must(peeked.Size(ctx)) },
		"queue":    func() { check.OK(t, open("brief").Delete(ctx)) },
		"producer": func() { check.OK(t, passed.Produce(ctx, func(*plasma.StagingArea) error { return nil })) },
		"put and delete": func() {
			check.OK(t, client.Put(ctx, spare, []byte{1}, nil))
			check.OK(t, client.Delete(ctx, spare))
		},
		"put and take": func() {
			check.OK(t, passed.Put(ctx, one))
			check.Must(passed.Get(ctx)).Release()
		},
		"insert and take": func() {
			check.OK(t, barrier.InsertMany(ctx, 0, []string{"key"}, one))
			check.Must(barrier.TakeMany(ctx, 1, false)).Release()
		},
	} {
		for range 1000 {
			call()
		}
		before := liveHeap()
		for range *repeats {
			call()
		}
		if growth := liveHeap() - before; growth > 64<<10 {
			t.Errorf("%d calls of %q grew the heap by %d bytes", *repeats, name, growth)
		}
	}
}

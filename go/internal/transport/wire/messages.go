package wire

import "github.com/tfplasma/tfplasma/go/internal/store/objects"

// A Welcome answers the greeting, and comes with the descriptor of the memory file.
type Welcome struct {
	Version  uint32
	Session  uint64
	Capacity int64
	FileSize int64
}

// Welcome appends w.
func (f Frame) Welcome(w Welcome) Frame {
	return f.U32(w.Version).U64(w.Session).I64(w.Capacity).I64(w.FileSize)
}

// Welcome takes a Welcome.
func (r *Reader) Welcome() Welcome { return Welcome{r.U32(), r.U64(), r.I64(), r.I64()} }

// IDs appends a list of IDs to f.
func IDs[ID ~[20]byte](f Frame, ids []ID) Frame {
	f = f.U32(uint32(len(ids)))
	for _, id := range ids {
		f = f.ID(objects.ID(id))
	}
	return f
}

// IDs takes a list of IDs, into the memory of buffer if that is enough.
func (r *Reader) IDs(buffer []objects.ID) []objects.ID {
	count := r.Count(len(objects.ID{}))
	if err := objects.CheckIDCount(count); err != nil {
		r.fail(err)
		return nil
	}
	ids := buffer[:0]
	for range count {
		ids = append(ids, r.ID())
	}
	return ids
}

// Ref appends ref.
func (f Frame) Ref(ref objects.Ref) Frame {
	return f.Handle(ref.Handle).I64(ref.Offset).I64(ref.DataSize).I64(ref.MetadataSize)
}

// Ref takes a Ref.
func (r *Reader) Ref() objects.Ref {
	return objects.Ref{Handle: r.Handle(), Offset: r.I64(), DataSize: r.I64(), MetadataSize: r.I64()}
}

// Result appends result.
func (f Frame) Result(result objects.Result) Frame {
	return f.U8(uint8(result.Presence)).Ref(result.Ref)
}

// Result takes a Result.
func (r *Reader) Result() objects.Result {
	return objects.Result{Presence: objects.Presence(r.U8()), Ref: r.Ref()}
}

// Info appends info.
func (f Frame) Info(info objects.Info) Frame {
	f = f.ID(info.ID).I64(info.DataSize).I64(info.MetadataSize).I64(info.CreatedAt).I64(info.SealedAt)
	f = f.Bool(info.Sealed).Bool(info.Pinned).Bool(info.PendingDelete).U32(uint32(len(info.Holders)))
	for _, pid := range info.Holders {
		f = f.U32(uint32(pid))
	}
	return f
}

// Info takes an Info.
func (r *Reader) Info() objects.Info {
	info := objects.Info{
		ID: r.ID(), DataSize: r.I64(), MetadataSize: r.I64(), CreatedAt: r.I64(), SealedAt: r.I64(),
		Sealed: r.Bool(), Pinned: r.Bool(), PendingDelete: r.Bool(),
	}
	for range r.Count(4) {
		info.Holders = append(info.Holders, int32(r.U32()))
	}
	return info
}

package arena

import (
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// PieceSize is the size of a piece, the unit in which the file is page-locked for GPUs. Piece n starts
// at n times PieceSize, and the last one may be shorter.
const PieceSize = wire.PieceSize

// PageLock gives a piece all its pages, and keeps those same pages in place until PageUnlock, whether
// its bytes are in use or not. A GPU copies to and from the physical pages, so it would not notice if
// they were punched or replaced. Each call needs its own PageUnlock. It is slow.
//
// It fails with InvalidArgument if there is no such piece, FailedPrecondition if the file is on a disk,
// and ResourceExhausted if too much is page-locked or the system has no memory.
func (a *Arena) PageLock(piece int64) error {
	size := int64(len(a.Bytes()))
	if piece < 0 || piece >= roundUp(size, PieceSize)/PieceSize {
		return wire.Errorf(wire.InvalidArgument, "the store's memory has no piece %d", piece)
	}
	if !a.file.inMemory && !a.OnReservedPages() {
		return wire.Errorf(wire.FailedPrecondition, "the pages of a file in %s cannot be locked", a.file.directory)
	}
	e := extent{piece * PieceSize, min(size, (piece+1)*PieceSize)}
	a.paging.Lock()
	defer a.paging.Unlock()
	if done, err := a.pageLockAgain(piece); done || err != nil {
		return err
	}

	err := a.file.back(e)
	a.mu.Lock()
	free := a.free.within(e)
	for _, part := range free {
		a.take(part)
	}
	if err == nil {
		a.pageLocks[piece] = 1
	}
	a.mu.Unlock()
	for _, part := range free {
		a.discard(part) // This leaves it warm if the piece is now page-locked, and otherwise punches it.
	}
	return err
}

// pageLockAgain adds a page lock to a piece that already has one, and returns true. For any other piece it
// checks that one more may be page-locked.
func (a *Arena) pageLockAgain(piece int64) (done bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pageLocks[piece] > 0 {
		a.pageLocks[piece]++
		return true, nil
	}
	// Allow one piece beyond the budget, because a range rarely starts where a piece does.
	if limit := roundUp(a.budget, PieceSize) + PieceSize; int64(len(a.pageLocks))*PieceSize >= limit {
		return false, wire.Errorf(wire.ResourceExhausted,
			"the store locks at most %s for devices", bytesize.Format(limit))
	}
	return false, nil
}

// PageUnlock ends one PageLock of the piece.
func (a *Arena) PageUnlock(piece int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pageLocks[piece]--; a.pageLocks[piece] <= 0 {
		delete(a.pageLocks, piece)
	}
}

// PageLocked returns how many bytes are page-locked.
func (a *Arena) PageLocked() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return int64(len(a.pageLocks)) * PieceSize
}

// splitByPageLocks cuts e into the parts that are page-locked and those that are not, each in order.
// The caller holds mu.
func (a *Arena) splitByPageLocks(e extent) (locked, unlocked []extent) {
	for e.size() > 0 {
		isLocked := a.pageLocks[e.start/PieceSize] > 0
		end := roundDown(e.start, PieceSize) + PieceSize
		for end < e.end && (a.pageLocks[end/PieceSize] > 0) == isLocked {
			end += PieceSize
		}
		if run := (extent{e.start, min(end, e.end)}); isLocked {
			locked = append(locked, run)
		} else {
			unlocked = append(unlocked, run)
		}
		e.start = end
	}
	return locked, unlocked
}

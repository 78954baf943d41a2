package arena

import (
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// PieceSize is the unit of locking. Piece n starts at n times this; the last may be shorter.
const PieceSize = 16 << 20

// Lock gives a piece all its pages, and keeps those very pages in place until Unlock, whether its
// bytes are in use or not. A device that has pinned them would not follow a punch or a collapse.
// Locks nest. It is slow.
func (a *Arena) Lock(piece int64) error {
	size := int64(len(a.Bytes()))
	if piece < 0 || piece >= roundUp(size, PieceSize)/PieceSize {
		return status.Errorf(status.InvalidArgument, "the store's memory has no piece %d", piece)
	}
	if !a.file.inMemory && !a.OnReservedPages() {
		return status.Errorf(status.FailedPrecondition, "the pages of a file in %s cannot be locked", a.file.directory)
	}
	e := extent{piece * PieceSize, min(size, (piece+1)*PieceSize)}
	a.paging.Lock()
	defer a.paging.Unlock()
	if done, err := a.lockAgain(piece); done || err != nil {
		return err
	}

	err := a.file.back(e)
	a.mu.Lock()
	free := a.free.within(e)
	for _, part := range free {
		a.take(part)
	}
	if err == nil {
		a.locks[piece] = 1
	}
	a.mu.Unlock()
	for _, part := range free {
		a.discard(part) // It ends up warm if it is locked, and otherwise loses what it was given.
	}
	return err
}

// lockAgain counts one more lock on a piece that has one, and otherwise checks that there is room.
func (a *Arena) lockAgain(piece int64) (done bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.locks[piece] > 0 {
		a.locks[piece]++
		return true, nil
	}
	// One more, because a range rarely starts where a piece does.
	if limit := roundUp(a.budget, PieceSize) + PieceSize; int64(len(a.locks))*PieceSize >= limit {
		return false, status.Errorf(status.ResourceExhausted, "the store locks at most %s for devices", bytesize.Format(limit))
	}
	return false, nil
}

// Unlock ends one Lock.
func (a *Arena) Unlock(piece int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.locks[piece]--; a.locks[piece] <= 0 {
		delete(a.locks, piece)
	}
}

// Locked is how many bytes are locked.
func (a *Arena) Locked() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return int64(len(a.locks)) * PieceSize
}

// splitByLocks cuts e into runs, in order. The caller holds mu.
func (a *Arena) splitByLocks(e extent) (locked, unlocked []extent) {
	for e.size() > 0 {
		isLocked := a.locks[e.start/PieceSize] > 0
		end := roundDown(e.start, PieceSize) + PieceSize
		for end < e.end && (a.locks[end/PieceSize] > 0) == isLocked {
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

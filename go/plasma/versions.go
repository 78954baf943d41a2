package plasma

import (
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A latest value counts its versions from 1 again after it was deleted, or its store was restarted. A reader that asks
// for a version above an old one must not miss the new ones, so the process remembers which versions it was given.
// cc/client/versions.cc does the same for C++.

const mostRememberedNames = 1 << 14

type valueName struct{ socket, name string }

type givenVersions struct {
	incarnation uint64
	// These are the highest versions of that incarnation, and of all before it.
	highest, earlierHighest int64
}

var (
	givenMu sync.Mutex
	given   = map[valueName]givenVersions{}
)

func (v valueName) noteGiven(incarnation uint64, version int64) {
	givenMu.Lock()
	defer givenMu.Unlock()
	g := given[v]
	if g.incarnation != incarnation {
		g = givenVersions{incarnation, 0, max(g.highest, g.earlierHighest)}
	}
	if g.highest = max(g.highest, version); len(given) >= mostRememberedNames {
		clear(given)
	}
	given[v] = g
}

// newerThan selects a version that is newer than the one which this process knows as after.
func (v valueName) newerThan(after int64) wire.Newer {
	givenMu.Lock()
	defer givenMu.Unlock()
	newer, g := wire.Newer{Version: after}, given[v]
	if after <= g.highest {
		newer.Incarnation = g.incarnation
	} else if after <= g.earlierHighest {
		newer.Version = 0
	}
	return newer
}

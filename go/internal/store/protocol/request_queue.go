package protocol

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
)

const (
	// While more than maxQueuedBytes of requests wait, no more are read from the client.
	maxQueuedBytes = 1 << 20
	// entryOverhead is what a waiting request counts for besides its body.
	entryOverhead = 64
)

// A Request is one message of a client.
type Request struct {
	Kind   uint32
	Number uint32
	Body   []byte
}

// IsLarge reports whether the body may be kept without a copy. To decode such a body is long work.
func (r Request) IsLarge() bool { return len(r.Body) > LargeMessage }

// A Handler has the functions by which a RequestQueue calls its peer.
type Handler struct {
	// Handle starts a request. It must copy whatever it keeps of a body that is not large.
	Handle func(Request)
	// DependsOnReleases reports whether a release by another client could change the answer. It is not
	// asked about a large request.
	DependsOnReleases func(Request) bool
	// MustWait, if it is set, reports whether this request cannot start yet. It is asked again in each round.
	MustWait func(Request) bool
	// Busy reports whether further requests must wait. The peer calls Resume when that may have changed.
	Busy func() bool
}

// A RequestQueue starts one client's requests in the order of their arrival.
//
// A request waits while the peer is busy, or while the client is not reading its replies. A request whose
// answer depends on other clients' releases waits for the event loop's next round, in which the store reads
// every release that was sent before it. Releases themselves must not go through the RequestQueue.
type RequestQueue struct {
	loop      *eventloop.Loop
	transport Transport
	handler   Handler

	waiting   []entry
	bytes     int
	scheduled bool
}

type entry struct {
	Request
	round uint64
}

// NewRequestQueue returns an empty RequestQueue for the client at the other end of transport.
func NewRequestQueue(loop *eventloop.Loop, transport Transport, handler Handler) *RequestQueue {
	return &RequestQueue{loop: loop, transport: transport, handler: handler}
}

// Admit starts r now if it can, and otherwise keeps a copy to start later.
func (q *RequestQueue) Admit(r Request) {
	if len(q.waiting) == 0 && !q.blocked() && !r.IsLarge() && !q.handler.DependsOnReleases(r) && !q.mustWait(r) {
		q.handler.Handle(r)
		return
	}
	if !r.IsLarge() {
		r.Body = bytes.Clone(r.Body)
	}
	q.waiting = append(q.waiting, entry{r, q.loop.Round()})
	q.addBytes(entryOverhead + len(r.Body))
	q.Resume()
}

// Resume arranges for the waiting requests to start after the loop's next round, unless they are still
// blocked.
func (q *RequestQueue) Resume() {
	if len(q.waiting) > 0 && !q.scheduled && !q.blocked() {
		q.scheduled = true
		q.loop.AfterNextRound(q.run)
	}
}

// Clear drops the requests that wait.
func (q *RequestQueue) Clear() { q.waiting = nil }

func (q *RequestQueue) blocked() bool { return q.transport.Congested() || q.handler.Busy() }

func (q *RequestQueue) mustWait(r Request) bool {
	return q.handler.MustWait != nil && q.handler.MustWait(r)
}

func (q *RequestQueue) addBytes(change int) {
	q.bytes += change
	q.transport.PauseInput(q.bytes > maxQueuedBytes)
}

func (q *RequestQueue) run() {
	for len(q.waiting) > 0 && !q.blocked() && q.waiting[0].round < q.loop.Round() {
		r := q.waiting[0].Request
		if q.mustWait(r) {
			break
		}
		q.waiting[0] = entry{}
		q.waiting = q.waiting[1:]
		q.addBytes(-entryOverhead - len(r.Body))
		q.handler.Handle(r)
	}
	q.scheduled = false
	q.Resume()
}

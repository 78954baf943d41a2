package protocol

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
)

const (
	maxQueuedBytes = 1 << 20
	entryOverhead  = 64
)

// A Request is one message of a client.
type Request struct {
	Kind   uint32
	Number uint32
	Body   []byte
}

// A Handler is a peer's side of its Queue.
type Handler struct {
	// Handle must copy what it keeps of the body.
	Handle func(Request)
	// DependsOnReleases reports whether a release by another client could change the answer.
	DependsOnReleases func(Request) bool
	// Busy holds back further requests. The peer calls Resume when that may have ended.
	Busy func() bool
}

// A Queue starts one client's requests in the order of their arrival.
//
// A request waits while the peer is busy or the client is not reading its replies. One whose answer
// depends on releases that others may have sent waits for the loop's next round, which reads them.
// Releases must bypass the queue.
type Queue struct {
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

// NewQueue returns an empty queue.
func NewQueue(loop *eventloop.Loop, transport Transport, handler Handler) *Queue {
	return &Queue{loop: loop, transport: transport, handler: handler}
}

// Admit starts r now or later.
func (q *Queue) Admit(r Request) {
	if len(q.waiting) == 0 && !q.blocked() && !q.handler.DependsOnReleases(r) {
		q.handler.Handle(r)
		return
	}
	r.Body = bytes.Clone(r.Body)
	q.waiting = append(q.waiting, entry{r, q.loop.Round()})
	q.count(entryOverhead + len(r.Body))
	q.Resume()
}

// Resume schedules the requests that wait.
func (q *Queue) Resume() {
	if len(q.waiting) > 0 && !q.scheduled && !q.blocked() {
		q.scheduled = true
		q.loop.AfterNextRound(q.run)
	}
}

// Clear drops the requests that wait.
func (q *Queue) Clear() { q.waiting = nil }

func (q *Queue) blocked() bool { return q.transport.Congested() || q.handler.Busy() }

func (q *Queue) count(change int) {
	q.bytes += change
	q.transport.PauseInput(q.bytes > maxQueuedBytes)
}

func (q *Queue) run() {
	for len(q.waiting) > 0 && !q.blocked() && q.waiting[0].round < q.loop.Round() {
		r := q.waiting[0].Request
		q.waiting[0] = entry{}
		q.waiting = q.waiting[1:]
		q.count(-entryOverhead - len(r.Body))
		q.handler.Handle(r)
	}
	q.scheduled = false
	q.Resume()
}

// Package eventloop runs callbacks for ready descriptors on one goroutine.
//
// The store's state belongs to that goroutine, so it needs no locks, and one poll finds everything that
// any client has sent. Only Post and Stop may be called from other goroutines.
package eventloop

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
)

// pollPeriod is the longest that descriptors go unpolled while the loop is busy with hot sources.
const pollPeriod = 5 * time.Microsecond

// A Loop works in rounds. In each it polls the descriptors, calls the handler of every ready one, serves
// every hot Source, and then calls the functions that the previous round gave to AfterNextRound.
// Between rounds it only serves the hot sources, which takes no system call.
type Loop struct {
	epoll    int
	wake     int // The eventfd through which Post wakes the loop.
	watches  map[int32]watch
	events   []unix.EpollEvent
	round    uint64
	deferred []func()
	stopped  bool

	hot           []*Source
	spinning      spin.Policy
	now, polledAt time.Duration

	background sync.WaitGroup

	mu     sync.Mutex // Guards posted and closed.
	posted []func()
	closed bool
}

type watch struct {
	handler func(events uint32)
	round   uint64 // It began in this round.
}

// New returns a loop that is not yet running. It fails if the process is out of descriptors.
func New() (*Loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("epoll_create: %w", err)
	}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("eventfd: %w", err), unix.Close(epoll))
	}
	l := &Loop{
		epoll:    epoll,
		wake:     wake,
		watches:  map[int32]watch{},
		spinning: spin.Policy{Limit: spin.ForRequest},
	}
	if err := l.Watch(wake, l.runPosted); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Watch calls handler, with epoll's events, in each round in which fd is readable or has hung up.
// It fails if epoll refuses fd.
func (l *Loop) Watch(fd int, handler func(events uint32)) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}
	if err := unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &event); err != nil {
		return fmt.Errorf("epoll_ctl: %w", err)
	}
	l.watches[int32(fd)] = watch{handler, l.round}
	return nil
}

// SetEvents changes the epoll events of a watched descriptor. A hang-up is always reported.
func (l *Loop) SetEvents(fd int, events uint32) {
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}) // Cannot fail.
}

// Unwatch stops watching fd. Call it before closing fd.
func (l *Loop) Unwatch(fd int) {
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, fd, nil) // Cannot fail.
	delete(l.watches, int32(fd))
}

// Round returns the number of the current round.
func (l *Loop) Round() uint64 { return l.round }

// AfterNextRound calls f once every descriptor that is ready now has been handled.
func (l *Loop) AfterNextRound(f func()) { l.deferred = append(l.deferred, f) }

// Post calls f on the loop's goroutine. If the loop has stopped, f is never called.
func (l *Loop) Post(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.posted = append(l.posted, f)
		_, _ = unix.Write(l.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // Fails only when it is already readable.
	}
}

// After calls f on the loop once the delay has passed, unless the loop has stopped by then.
func (l *Loop) After(delay time.Duration, f func()) { time.AfterFunc(delay, func() { l.Post(f) }) }

// Background runs work on a goroutine of its own, and then calls then with its result, on the loop.
func (l *Loop) Background(work func() error, then func(error)) {
	l.background.Go(func() {
		err := work()
		l.Post(func() { then(err) })
	})
}

// Stop makes Run return.
func (l *Loop) Stop() { l.Post(func() { l.stopped = true }) }

// Run runs rounds until Stop is called, or epoll fails.
func (l *Loop) Run() error {
	for !l.stopped {
		ready, err := l.await()
		if err != nil {
			return fmt.Errorf("epoll_wait: %w", err)
		}
		due := l.deferred
		l.deferred = nil
		l.round++
		for _, event := range ready {
			// A watch that began in this round has reused a number, and the event is its predecessor's.
			if w, found := l.watches[event.Fd]; found && w.round != l.round {
				w.handler(event.Events)
			}
		}
		l.serveHot()
		for _, f := range due {
			f()
		}
	}
	return nil
}

// Close waits for background work, and closes the loop's descriptors. Run must have returned.
func (l *Loop) Close() error {
	l.background.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return errors.Join(unix.Close(l.wake), unix.Close(l.epoll))
}

// await serves the hot sources until a round is due, and returns every ready descriptor.
func (l *Loop) await() ([]unix.EpollEvent, error) {
	l.now = spin.Now()
	for wait := l.spinning.Begin(l.now); len(l.deferred) == 0; l.now = spin.Now() {
		timeout := 0
		switch {
		case l.serveHot():
			wait.End(l.now)
			wait = l.spinning.Begin(spin.Now())
		case !wait.Again(l.now):
			if l.cool(l.now); len(l.hot) == 0 {
				timeout = -1
			}
		}
		if len(l.deferred) == 0 && (len(l.hot) == 0 || l.now-l.polledAt >= pollPeriod) {
			if ready, err := l.poll(timeout); len(ready) > 0 || err != nil {
				wait.End(l.now)
				return ready, err
			}
		}
	}
	return l.poll(0)
}

func (l *Loop) poll(timeout int) ([]unix.EpollEvent, error) {
	l.cool(l.now - hotPeriod)
	l.events = slices.Grow(l.events[:0], len(l.watches))[:len(l.watches)]
	for {
		count, err := unix.EpollWait(l.epoll, l.events, timeout)
		if !errors.Is(err, unix.EINTR) {
			l.now = spin.Now()
			l.polledAt = l.now
			return l.events[:max(count, 0)], err
		}
	}
}

func (l *Loop) runPosted(uint32) {
	var count [8]byte
	_, _ = unix.Read(l.wake, count[:])
	l.mu.Lock()
	posted := l.posted
	l.posted = nil
	l.mu.Unlock()
	for _, f := range posted {
		f()
	}
}

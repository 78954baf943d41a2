// Package eventloop runs callbacks for ready descriptors on one goroutine.
//
// The store's state belongs to that goroutine, so it needs no locks, and one poll finds everything
// that any client has sent. Only Post and Stop may be called from other goroutines.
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

// pollPeriod is how long hot sources may keep descriptors waiting.
const pollPeriod = 5 * time.Microsecond

// A Loop works in rounds: it polls, calls the handler of every ready descriptor, serves every hot
// source, and then calls what the round before gave to AfterNextRound. Between rounds it only serves
// the hot sources, which takes no system call.
type Loop struct {
	epoll    int
	wake     int // An eventfd.
	handlers map[int32]func(events uint32)
	events   []unix.EpollEvent
	round    uint64
	deferred []func()
	stopped  bool

	hot           []*Source
	spinning      spin.Policy
	now, polledAt time.Duration

	background sync.WaitGroup

	mu     sync.Mutex
	posted []func()
	closed bool
}

// New returns a loop that is not yet running.
func New() (*Loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("epoll_create: %w", err)
	}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("eventfd: %w", err), unix.Close(epoll))
	}
	l := &Loop{epoll: epoll, wake: wake, handlers: map[int32]func(uint32){}, spinning: spin.Policy{Limit: spin.ForRequest}}
	if err := l.Watch(wake, l.runPosted); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Watch calls handler in each round in which fd is readable or has hung up.
func (l *Loop) Watch(fd int, handler func(events uint32)) error {
	if err := unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}); err != nil {
		return fmt.Errorf("epoll_ctl: %w", err)
	}
	l.handlers[int32(fd)] = handler
	return nil
}

// SetEvents changes the epoll events of a watched descriptor. A hang-up is always reported.
func (l *Loop) SetEvents(fd int, events uint32) {
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}) // Cannot fail.
}

// Unwatch must come before fd is closed.
func (l *Loop) Unwatch(fd int) {
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, fd, nil) // Cannot fail.
	delete(l.handlers, int32(fd))
}

// Round numbers the current round.
func (l *Loop) Round() uint64 { return l.round }

// AfterNextRound calls f once every descriptor that is ready now has been handled.
func (l *Loop) AfterNextRound(f func()) { l.deferred = append(l.deferred, f) }

// Post calls f on the loop, unless that has stopped.
func (l *Loop) Post(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.posted = append(l.posted, f)
		_, _ = unix.Write(l.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // Fails only when it is already readable.
	}
}

// Background runs work on its own goroutine, and then passes its result to then on the loop.
func (l *Loop) Background(work func() error, then func(error)) {
	l.background.Go(func() {
		err := work()
		l.Post(func() { then(err) })
	})
}

// Stop makes Run return.
func (l *Loop) Stop() { l.Post(func() { l.stopped = true }) }

// Run runs rounds until Stop.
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
			if handler := l.handlers[event.Fd]; handler != nil {
				handler(event.Events)
			}
		}
		l.serveHot()
		for _, f := range due {
			f()
		}
	}
	return nil
}

// Close waits for background work. Run must have returned.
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
	for spell := l.spinning.Begin(l.now); len(l.deferred) == 0; l.now = spin.Now() {
		timeout := 0
		switch {
		case l.serveHot():
			spell.End(l.now)
			spell = l.spinning.Begin(spin.Now())
		case !spell.Again(l.now):
			if l.cool(l.now); len(l.hot) == 0 {
				timeout = -1
			}
		}
		if len(l.deferred) == 0 && (len(l.hot) == 0 || l.now-l.polledAt >= pollPeriod) {
			if ready, err := l.poll(timeout); len(ready) > 0 || err != nil {
				spell.End(l.now)
				return ready, err
			}
		}
	}
	return l.poll(0)
}

func (l *Loop) poll(timeout int) ([]unix.EpollEvent, error) {
	l.cool(l.now - lingering)
	l.events = slices.Grow(l.events[:0], len(l.handlers))[:len(l.handlers)]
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

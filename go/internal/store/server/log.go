package server

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	logBurst  = 3
	logPeriod = time.Minute
)

// A throttle is a log handler that passes on each kind of warning only a few times a minute, so that no
// client can flood the log. The next warning that it passes on says how many were left out.
type throttle struct {
	slog.Handler

	mu       sync.Mutex
	messages map[string]*allowance
}

type allowance struct {
	since           time.Time
	passed, dropped int
}

func throttled(log *slog.Logger) *slog.Logger {
	return slog.New(&throttle{Handler: log.Handler(), messages: map[string]*allowance{}})
}

func (t *throttle) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn {
		pass, dropped := t.admit(record)
		if !pass {
			return nil
		}
		if dropped > 0 {
			record.AddAttrs(slog.Int("left_out", dropped))
		}
	}
	return t.Handler.Handle(ctx, record)
}

func (t *throttle) admit(record slog.Record) (pass bool, dropped int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.messages[record.Message]
	if a == nil || record.Time.Sub(a.since) >= logPeriod {
		if a != nil {
			dropped = a.dropped
		}
		a = &allowance{since: record.Time}
		t.messages[record.Message] = a
	}
	if a.passed >= logBurst {
		a.dropped++
		return false, 0
	}
	a.passed++
	return true, dropped
}

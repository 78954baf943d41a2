package plasmaproto

import (
	"math"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func (p *Peer) get(ids []wire.ID, timeoutMs int64) {
	wait, err := p.session.Await(ids, func(results []wire.Result) { p.answerGet(ids, results) })
	switch {
	case err != nil: // The reply cannot carry an error, and to call the objects missing would be wrong.
		p.transport.Hangup()
	case wait == nil || timeoutMs == -1:
	case timeoutMs <= 0:
		wait.End()
	default:
		stopped := false
		timeout := time.Duration(min(timeoutMs, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		timer := time.AfterFunc(timeout, func() {
			p.Loop.Post(func() {
				if !stopped {
					wait.End()
				}
			})
		})
		p.stopTimer = func() {
			stopped = true
			timer.Stop()
		}
	}
}

func (p *Peer) answerGet(ids []wire.ID, results []wire.Result) {
	p.stopTimer()
	var specs []spec
	p.Table.Aside(len(ids), func() { specs = make([]spec, len(ids)) }, func() {
		p.Table.InSlices(len(ids), func(step func()) {
			var segments []int32
			for i, result := range results {
				if step(); result.Presence != wire.Found {
					specs[i].DataSize = -1
					continue
				}
				p.hold(ids[i], result.Handle)
				if specs[i] = p.specOf(result.Ref); !slices.Contains(segments, specs[i].segment) {
					segments = append(segments, specs[i].segment)
				}
			}
			p.replyWithSegments(get, len(ids), segments, func(b builder) offset {
				sizes := vector(b, segments, 8, func(segment int32) { b.PrependInt64(p.announcedSize(segment)) })
				return b.table(b.ids(ids), vector(b, specs, specSize, b.prependSpec),
					vector(b, segments, 4, b.PrependInt32), sizes, b.CreateVectorOfTables(nil))
			})
		})
	})
}

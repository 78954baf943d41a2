package queues

import (
	"fmt"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

var errEndOfEpoch = wire.Errorf(wire.OutOfRange, wire.EndOfEpoch)

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.InvalidArgument, format, args...)
}

func errDeleted(spec wire.Spec) error {
	return wire.Errorf(wire.NotFound, "%s was deleted, or its store was restarted", spec)
}

func errTooManyIterators(spec wire.Spec, limit int) error {
	return wire.Errorf(wire.ResourceExhausted, "%s: too many iterators are open, for the limit is %d", spec, limit)
}

func restartText(spec wire.Spec) string {
	return fmt.Sprintf("%s: its store was restarted, and what it held is lost. "+
		"Start the producers again, and open it anew", spec)
}

// errClosed is the error of a write to a closed queue.
func (q *queue) errClosed() error {
	q.refusedWrite = true
	return wire.Errorf(wire.Cancelled, "%s is closed. %s", q.Spec, q.howToReuseName())
}

// errTooFew is the error of a take that wants more than a closed queue has. It has TensorFlow's phrases.
func (q *queue) errTooFew(wanted int64, which string, available int64) error {
	return wire.Errorf(wire.OutOfRange, "%s is closed and has insufficient elements (requested %d, %s size %d)",
		q.Spec, wanted, which, available)
}

// nameLargest returns a sentence for an error that says "store full". It names the queue that holds the most, if any
// holds something.
func (r *Registry) nameLargest() string {
	largest := &queue{}
	for _, q := range r.queues {
		if q.stored > largest.stored || q.stored == largest.stored && q.Name < largest.Name {
			largest = q
		}
	}
	if largest.stored == 0 {
		return ""
	}
	text := fmt.Sprintf(". Of the queues, %s holds the most: %s", largest.Spec, bytesize.Format(largest.stored))
	if b, isBarrier := largest.kind.(*barrier); isBarrier && len(b.incomplete) > 0 {
		text += fmt.Sprintf(", with %d incomplete keys. Remove the keys that were abandoned, or ", len(b.incomplete))
		if b.expiry == 0 {
			return text + "give it an expiry"
		}
		return text + "shorten its expiry"
	}
	return text
}

func (q *queue) howToReuseName() string {
	quoted := "'" + strings.ReplaceAll(q.Name, "'", `'\''`) + "'"
	return "To use its name again, first call delete() on it, or run: tfplasma rm " + quoted
}

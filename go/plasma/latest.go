package plasma

import (
	"context"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func (c *Client) latestValue(name string) queue {
	return queue{client: c, spec: wire.Spec{Kind: wire.Latest, Name: name}}
}

// Publish makes a copy of the tensors the latest value under a name, and returns its version. Versions count from 1.
// It never waits for a reader. It fails with ErrFull if the store has no room, and with ErrInvalid if there is no
// tensor, or if another kind of queue has the name.
func (c *Client) Publish(ctx context.Context, name string, tensors ...Tensor) (version int64, err error) {
	return c.latestValue(name).publish(ctx, make([]string, len(tensors)), tensors)
}

// PublishNamed is like Publish, for tensors that have names. Python sees a dict.
func (c *Client) PublishNamed(ctx context.Context, name string, tensors map[string]Tensor) (version int64, err error) {
	names, sorted := sortByName(tensors)
	return c.latestValue(name).publish(ctx, names, sorted)
}

func (q queue) publish(ctx context.Context, names []string, tensors []Tensor) (version int64, err error) {
	var committed wire.CommitReply
	if err = q.writeUndeclared(ctx, write{to: wire.ToLatest{}, committed: &committed}, names, tensors); err == nil {
		valueName{q.client.socket, q.spec.Name}.noteGiven(committed.Incarnation, committed.Version)
	}
	return committed.Version, err
}

// Latest waits until the value under a name has a version above after, and returns its newest one, whole. The caller
// must release the value. It fails with ErrInvalid if after is negative, or if another kind of queue has the name.
//
// If this process got after before the value was deleted or its store restarted, any new version counts as above it.
func (c *Client) Latest(ctx context.Context, name string, after int64) (version int64, value *Element, err error) {
	known := valueName{c.socket, name}
	if value, err = c.latestValue(name).take(ctx, known.newerThan(after)); err != nil {
		return 0, nil, err
	}
	known.noteGiven(value.incarnation, value.version)
	return value.version, value, nil
}

// DeleteLatest removes the value under a name, whose versions then count from 1 again. Calls that are waiting for it
// fail with ErrNotFound.
func (c *Client) DeleteLatest(ctx context.Context, name string) error {
	return c.latestValue(name).Delete(ctx)
}

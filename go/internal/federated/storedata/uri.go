package storedata

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// ParseURI reads "plasma://ID,ID...", which may end in "?batch=N". Without that ending, batch is 0. Any other text
// fails with InvalidArgument.
func ParseURI(uri string) (ids []plasma.ObjectID, batch int64, err error) {
	rest, isOurs := strings.CutPrefix(uri, "plasma://")
	list, size, batched := strings.Cut(rest, "?batch=")
	if batched {
		batch, err = strconv.ParseInt(size, 10, 64)
	}
	if !isOurs || err != nil || batched && batch < 1 {
		return nil, 0, tfcode.InvalidArgument.Errorf("the URI must be plasma://ID,ID... with ?batch=N or without")
	}
	for text := range strings.SplitSeq(list, ",") {
		id, err := plasma.ParseObjectID(text)
		if err != nil {
			return nil, 0, tfcode.InvalidArgument.Errorf("%w", err)
		}
		ids = append(ids, id)
	}
	return ids, batch, nil
}

// Get returns these objects, which the caller must release. Unlike the client's own Get, it fails with NotFound
// for a missing object instead of waiting for it.
func Get(ctx context.Context, store *plasma.Client, ids ...plasma.ObjectID) ([]*plasma.Object, error) {
	// An object may be deleted after Contains has seen it. GetAll would then wait for ever without this timeout.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, id := range ids {
		if found, err := store.Contains(ctx, id); err != nil {
			return nil, err
		} else if !found {
			return nil, tfcode.NotFound.Errorf("the store has no object %v: if it was evicted, pin it", id)
		}
	}
	return store.GetAll(ctx, ids...)
}

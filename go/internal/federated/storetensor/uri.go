//go:build cgo

package storetensor

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// ParseURI reads "plasma://ID,ID...", with "?batch=N" or without. The batch is then 0.
func ParseURI(uri string) (ids []plasma.ObjectID, batch int64, err error) {
	rest, isOurs := strings.CutPrefix(uri, "plasma://")
	list, size, batched := strings.Cut(rest, "?batch=")
	if batched {
		batch, err = strconv.ParseInt(size, 10, 64)
	}
	if !isOurs || err != nil || batched && batch < 1 {
		return nil, 0, tf.InvalidArgument.Errorf("the URI must be plasma://ID,ID... with ?batch=N or without")
	}
	for text := range strings.SplitSeq(list, ",") {
		decoded, err := hex.DecodeString(text)
		if size := len(plasma.ObjectID{}); err != nil || len(decoded) != size {
			return nil, 0, tf.InvalidArgument.Errorf("%q is not an object's ID, which is %d hexadecimal digits", text, 2*size)
		}
		ids = append(ids, plasma.ObjectID(decoded))
	}
	return ids, batch, nil
}

// Get does not wait for an object that is not there.
func Get(ctx context.Context, store *plasma.Client, ids ...plasma.ObjectID) ([]*plasma.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // One may go between the two requests.
	defer cancel()
	for _, id := range ids {
		if found, err := store.Contains(ctx, id); err != nil {
			return nil, err
		} else if !found {
			return nil, tf.NotFound.Errorf("the store has no object %v: if it was evicted, pin it", id)
		}
	}
	return store.GetAll(ctx, ids...)
}

package plasma

import (
	"context"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// ObjectInfo describes an object in a listing.
type ObjectInfo struct {
	ID           ObjectID
	DataSize     int64
	MetadataSize int64
	Created      time.Time
	Sealed       bool
	Pinned       bool
	// PendingDelete says that the object was deleted, and will go when its last hold ends.
	PendingDelete bool
	// Holders has the process ID of each connection that holds the object.
	Holders []int
}

// List describes every object, sealed or not, in no set order.
// It reflects every release, by any client, that returned before it was called.
func (c *Client) List(ctx context.Context) ([]ObjectInfo, error) {
	reply, err := c.call(ctx, wire.ListRequest{}.Frame(nil))
	if err != nil {
		return nil, err
	}
	var listing []ObjectInfo
	for reply.More() {
		entry := wire.ReadInfo(&reply)
		info := ObjectInfo{
			ID: ObjectID(entry.ID), DataSize: entry.DataSize, MetadataSize: entry.MetadataSize,
			Created: time.Unix(0, entry.CreatedAt),
			Sealed:  entry.Sealed, Pinned: entry.Pinned, PendingDelete: entry.PendingDelete,
		}
		for _, pid := range entry.Holders {
			info.Holders = append(info.Holders, int(pid))
		}
		listing = append(listing, info)
	}
	return listing, reply.Err()
}

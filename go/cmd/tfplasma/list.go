package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// An entry is an object as `ls --json` prints it.
type entry struct {
	ID            string        `json:"id"`
	DataSize      int64         `json:"data_bytes"`
	MetadataSize  int64         `json:"metadata_bytes"`
	Tensors       []tensorEntry `json:"tensors"`
	Sealed        bool          `json:"sealed"`
	Pinned        bool          `json:"pinned"`
	PendingDelete bool          `json:"pending_delete"`
	Holders       []int         `json:"holders"`
	Created       time.Time     `json:"created"`
}

type tensorEntry struct {
	DType string  `json:"dtype"`
	Shape []int64 `json:"shape"`
}

func (t tensorEntry) String() string {
	return t.DType + strings.ReplaceAll(fmt.Sprint(t.Shape), " ", ",")
}

func (e entry) state() string {
	state := "unsealed"
	if e.Sealed {
		state = "sealed"
	}
	if e.Pinned {
		state += ", pinned"
	}
	if e.PendingDelete {
		state += ", delete pending"
	}
	return state
}

func newListCommand() *cobra.Command {
	command := &cobra.Command{Use: "ls [ID...]", Short: "List objects, oldest first", ValidArgsFunction: completeID,
		Long: "List all objects, or those whose id starts with any ID. It changes nothing, not even the order of eviction."}
	asJSON := addJSONFlag(command)
	return withRemote(command, func(ctx context.Context, r *remote, prefixes []string) error {
		listing, err := r.list(ctx, prefixes...)
		if err != nil {
			return err
		}
		entries, err := r.survey(ctx, listing)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(entries)
		case len(entries) == 0:
			fmt.Fprintln(os.Stderr, "No objects. tfplasma stat shows staging areas and barriers.")
			return nil
		}
		out := bufio.NewWriter(os.Stdout)
		t := newTable(out)
		t.row("ID", "SIZE", "TENSORS", "AGE", "STATE", "HELD BY")
		for _, e := range entries {
			t.row(e.ID, bytesize.Format(e.DataSize+e.MetadataSize), joinSome(e.Tensors, tensorEntry.String),
				age(time.Since(e.Created)), e.state(), joinPIDs(e.Holders))
		}
		return errors.Join(t.Flush(), out.Flush())
	})
}

// survey adds each object's tensors.
func (r *remote) survey(ctx context.Context, listing []plasma.ObjectInfo) ([]entry, error) {
	entries := make([]entry, 0, len(listing))
	for batch := range slices.Chunk(listing, wire.MaxSurveyIDs) {
		body, err := r.call(ctx, wire.IDs(wire.NewFrame(nil, wire.Survey), idsOf(batch)))
		if err != nil {
			return nil, err
		}
		reply := wire.NewReader(body)
		for _, info := range batch {
			tensors := make([]tensorEntry, reply.Count(5))
			for i := range tensors {
				tensors[i] = tensorEntry{layout.DType(reply.U8()).String(), make([]int64, reply.Count(8))}
				for axis := range tensors[i].Shape {
					tensors[i].Shape[axis] = reply.I64()
				}
			}
			holders := append([]int{}, info.Holders...)
			slices.Sort(holders)
			entries = append(entries, entry{info.ID.String(), info.DataSize, info.MetadataSize, tensors,
				info.Sealed, info.Pinned, info.PendingDelete, slices.Compact(holders), info.Created})
		}
	}
	return entries, nil
}

func idsOf(listing []plasma.ObjectInfo) (ids []plasma.ObjectID) {
	for _, info := range listing {
		ids = append(ids, info.ID)
	}
	return ids
}

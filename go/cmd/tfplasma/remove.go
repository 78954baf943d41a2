package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func newRemoveCommand() *cobra.Command {
	command := &cobra.Command{Use: "rm ID...", Short: "Delete objects", Args: needs(1, -1), ValidArgsFunction: completeID,
		Long: "Delete objects, pinned or not. An ID may be cut short. If one names no object, none is deleted."}
	asJSON := addJSONFlag(command)
	return withRemote(command, func(ctx context.Context, r *remote, prefixes []string) error {
		found, err := r.find(ctx, prefixes...)
		if err == nil {
			err = r.client.Delete(ctx, idsOf(found)...)
		}
		if err != nil {
			return err
		}
		outcome := map[string][]string{"deleted": {}, "pending": {}}
		for _, info := range found {
			if len(info.Holders) == 0 {
				outcome["deleted"] = append(outcome["deleted"], info.ID.String())
				continue
			}
			if outcome["pending"] = append(outcome["pending"], info.ID.String()); !*asJSON {
				fmt.Printf("%s will go when its holders let go: %s\n", info.ID, joinPIDs(info.Holders))
			}
		}
		if *asJSON {
			return printJSON(outcome)
		}
		return nil
	})
}

package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func newRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rm ID|NAME...", Short: "Delete objects, staging areas and barriers",
		Args: argumentCount(1, -1), ValidArgsFunction: completeIDOrName,
		Long: "Delete objects, pinned or not, and queues with all that is in them. An ID may be cut short. " +
			"If an argument names nothing, nothing is deleted.",
	}
	asJSON := addJSONFlag(command)
	onlyQueues := command.Flags().BoolP("queues", "q", false, "take every argument for the name of a queue")
	return withRemote(command, func(ctx context.Context, r *remote, arguments []string) error {
		objects, queues, err := r.findObjectsAndQueues(ctx, arguments, *onlyQueues)
		if err == nil {
			err = r.client.Delete(ctx, idsOf(objects)...)
		}
		outcome := map[string][]string{"deleted": {}, "pending": {}}
		for i := 0; i < len(queues) && err == nil; i++ {
			err = r.deleteQueue(ctx, queues[i])
			outcome["queues"] = append(outcome["queues"], queues[i].Name)
		}
		if err != nil {
			return err
		}
		for _, info := range objects {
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

// findObjectsAndQueues returns the one object or queue that each argument names.
func (r *remote) findObjectsAndQueues(
	ctx context.Context, arguments []string, onlyQueues bool,
) (objects []plasma.ObjectInfo, queues []stats.Queue, err error) {
	candidates, err := r.queues(ctx)
	if err != nil {
		return nil, nil, err
	}
	listing, err := r.catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, argument := range arguments {
		q, isQueue := findQueue(candidates, argument)
		isObject := !onlyQueues && len(listing.withPrefix(argument)) > 0
		switch _, notAWholeID := plasma.ParseObjectID(argument); {
		case isQueue && !isObject:
			queues = append(queues, q)
		case onlyQueues:
			return nil, nil, fmt.Errorf("no queue is named %q: tfplasma ls shows them", argument)
		case !isObject:
			return nil, nil, fmt.Errorf("no object's id starts with %q, and no queue has that name: "+
				"tfplasma ls shows them", argument)
		case isQueue && notAWholeID != nil:
			return nil, nil, fmt.Errorf("%q names a queue and starts an object's id: give --queues, or more digits",
				argument)
		default:
			info, err := listing.pick(argument)
			if err != nil {
				return nil, nil, err
			}
			objects = append(objects, info)
		}
	}
	return objects, queues, nil
}

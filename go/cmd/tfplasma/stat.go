package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func newStatCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "stat [ID]", Short: "Describe the store, or one object",
		Args: argumentCount(0, 1), ValidArgsFunction: completeID,
	}
	asJSON := addJSONFlag(command)
	return withRemote(command, func(ctx context.Context, r *remote, arguments []string) error {
		if len(arguments) == 1 {
			return statObject(ctx, r, arguments[0], *asJSON)
		}
		report, err := r.report(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(report)
		}
		_, err = fmt.Print(screen{socket: r.socket, now: report, before: stats.Store{}})
		return err
	})
}

func statObject(ctx context.Context, r *remote, prefix string, asJSON bool) error {
	found, err := r.find(ctx, prefix)
	if err != nil {
		return err
	}
	entries, err := r.survey(ctx, []plasma.ObjectInfo{found})
	if err != nil {
		return err
	}
	e := entries[0]
	if asJSON {
		return printJSON(e)
	}
	t := newTable(os.Stdout)
	t.row("Id", e.ID)
	t.row("State", e.state())
	t.row("Data", fmt.Sprintf("%s (%d bytes)", bytesize.Format(e.DataSize), e.DataSize))
	t.row("Metadata", bytesize.Format(e.MetadataSize))
	t.row("Created", fmt.Sprintf("%s (%s ago)", e.Created.Format(time.DateTime), age(time.Since(e.Created))))
	for _, tensor := range e.Tensors {
		t.row("Tensor", tensor)
	}
	for _, pid := range e.Holders {
		t.row("Held by", fmt.Sprint(pid, " ", commandOf(int32(pid))))
	}
	return t.Flush()
}

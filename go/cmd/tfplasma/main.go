// Command tfplasma runs a shared-memory object store, and shows and changes what is in one.
// Under the name plasma_store or plasma-store-server, it takes Plasma's command line.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/text/printable"
)

func main() {
	name := filepath.Base(os.Args[0])
	root := newRootCommand(name)
	root.SilenceErrors, root.SilenceUsage = true, true
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal then ends the process at once.
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, printable.Text(strings.Join(strings.Fields(err.Error()), " ")))
		os.Exit(1)
	}
}

func newRootCommand(name string) *cobra.Command {
	if name == "plasma_store" || name == "plasma-store-server" {
		return newStoreCommand(name, true)
	}
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "tfplasma", Short: "Hand tensors between processes on one machine with no copy", Version: version,
	}
	root.AddCommand(newStoreCommand("store", false), newListCommand(), newStatCommand(), newTopCommand(),
		newPutCommand(), newGetCommand(), newRemoveCommand(), newDoctorCommand(), newVersionCommand())
	return root
}

// argumentCount checks that there are from least to most arguments, and shows the usage if not. If most is
// -1, there is no upper limit.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) < least || most >= 0 && len(arguments) > most {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}

// Command tfplasma runs a shared-memory object store.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{
		Use:           "tfplasma",
		Short:         "Hand tensors between processes on one machine with no copy",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newStoreCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tfplasma:", err)
		os.Exit(1)
	}
}

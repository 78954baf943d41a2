// Command tfplasma runs a shared-memory object store.
// Under the name plasma_store or plasma-store-server, it takes Plasma's command line.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func main() {
	name := filepath.Base(os.Args[0])
	root := newRootCommand(name)
	root.SilenceErrors, root.SilenceUsage = true, true
	if err := root.Execute(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func newRootCommand(name string) *cobra.Command {
	if name == "plasma_store" || name == "plasma-store-server" {
		return newStoreCommand(name, true)
	}
	root := &cobra.Command{Use: "tfplasma", Short: "Hand tensors between processes on one machine with no copy"}
	root.AddCommand(newStoreCommand("store", false))
	return root
}

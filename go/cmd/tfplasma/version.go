package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// version is the release's number. A test checks that pyproject.toml has the same.
const version = "0.1.0"

func newVersionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Show the version", Args: cobra.NoArgs}
	asJSON := addJSONFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		if *asJSON {
			return printJSON(map[string]any{"version": version, "protocol": wire.Version, "go": runtime.Version()})
		}
		_, err := fmt.Printf("tfplasma %s (protocol %d, %s)\n", version, wire.Version, runtime.Version())
		return err
	}
	return command
}

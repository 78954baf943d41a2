//go:build cgo

// Generate writes package op's functions to the file that its argument names.
package main

import (
	"log"
	"os"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op/internal/wrappers"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FILE")
	}
	source, err := wrappers.Generate(tf.RegisteredOps())
	if err == nil {
		err = os.WriteFile(os.Args[1], source, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

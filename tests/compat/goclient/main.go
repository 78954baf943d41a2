// Command goclient uses the Go client for the compatibility tests. It must also build against a release.
//
// Usage: goclient SOCKET calls, or goclient SOCKET copy lone|list|element SOURCE TARGET.
package main

import (
	"context"
	"log"
	"os"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func main() {
	ctx := context.Background()
	client := must(plasma.Connect(ctx, os.Args[1]))
	if os.Args[2] == "calls" {
		callObjects(ctx, client)
		callStagingArea(ctx, client)
		callBarrier(ctx, client)
	} else {
		copyTensors(ctx, client, os.Args[3], os.Args[4], os.Args[5])
	}
	require(client.Close())
}

func require(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	require(err)
	return value
}

// idOf pads a name with dots to the size of an ID.
func idOf(name string) plasma.ObjectID {
	return plasma.ObjectID([]byte(name + "...................."))
}

package store_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

func ExampleStart() {
	socket := fmt.Sprintf("/tmp/tfplasma-embedded-%d.sock", os.Getpid())
	embedded, err := store.Start(store.Config{Socket: socket, Capacity: 1 << 30})
	if err != nil {
		panic(err)
	}
	defer embedded.Close()

	// Any process of this user can now connect.
	client, err := plasma.Connect(context.Background(), embedded.Socket())
	if err != nil {
		panic(err)
	}
	defer client.Close()
	fmt.Println(client.Capacity())
	// Output: 1073741824
}

// Command goworker times the Go client's puts for the benchmarks, as a measure.Worker: goworker SOCKET
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func must[V any](value V, err error) V {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, id := context.Background(), plasma.NewObjectID()
	client := must(plasma.Connect(ctx, os.Args[1]))
	for {
		var work string
		var size, count int
		if _, err := fmt.Scanln(&work, &size, &count); err != nil {
			return
		}
		data, times := make([]byte, size), make([]float64, count)
		must(rand.Read(data))
		for i := range times {
			start := time.Now()
			must(0, client.Put(ctx, id, data, nil))
			times[i] = time.Since(start).Seconds()
			object := must(client.Get(ctx, id))
			// Compare all of the first object, and only the last page of the others.
			if checked := max(0, size-4096) * min(i, 1); !bytes.Equal(object.Data()[checked:], data[checked:]) {
				log.Fatal("the data differs")
			}
			object.Release()
			must(0, client.Delete(ctx, id))
		}
		must(0, json.NewEncoder(os.Stdout).Encode(times))
	}
}

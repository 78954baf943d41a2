package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/tensor/npy"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func newPutCommand() *cobra.Command {
	command := &cobra.Command{Use: "put FILE", Short: "Store a file, and print its id", Args: needs(1, 1),
		Long: "Store a .npy file as a tensor, or any other as plain bytes, and print the id. A FILE of - is standard input."}
	asJSON, raw := addJSONFlag(command), addRawFlag(command)
	chosenID := command.Flags().String("id", "", "the id, as 40 hexadecimal `digits` (default: random)")
	pin := command.Flags().Bool("pin", false, "never evict it")
	return withRemote(command, func(ctx context.Context, r *remote, arguments []string) (err error) {
		signal.Reset() // Reading a pipe cannot be cancelled, and the store cleans up after us.
		id, path := plasma.NewObjectID(), arguments[0]
		if *chosenID != "" {
			if id, err = parseID(*chosenID); err != nil {
				return err
			}
		}
		var options []plasma.Option
		if *pin {
			options = append(options, plasma.Pinned())
		}
		if err := putFile(ctx, r.client, id, path, isNpy(path, *raw), options); err != nil {
			return fmt.Errorf("cannot store %s: %w", path, err)
		}
		if *asJSON {
			return printJSON(map[string]string{"id": id.String()})
		}
		_, err = fmt.Println(id)
		return err
	})
}

func putFile(ctx context.Context, client *plasma.Client, id plasma.ObjectID, path string, asTensor bool, options []plasma.Option) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return errors.Unwrap(err)
		}
		defer file.Close()
	}
	var header npy.Header
	if asTensor {
		if header, err = npy.ReadHeader(file); err != nil {
			return fmt.Errorf("%w (--raw stores its bytes)", err)
		}
	}
	contents, size, err := rest(file, client.Capacity())
	if err != nil {
		return err
	}
	plan := layout.Plan{DataSize: size}
	if asTensor {
		if size != header.Size {
			return fmt.Errorf("its header promises %d bytes of elements, and it has %d", header.Size, size)
		}
		if plan, err = layout.NewPlan([]layout.Tensor{{DType: header.DType, Shape: header.Shape, Size: size}}, layout.Lone); err != nil {
			return err
		}
	}
	draft, err := client.Create(ctx, id, plan.DataSize, plan.Metadata)
	if err != nil {
		return err
	}
	defer draft.Abort()
	elements := draft.Data()[copy(draft.Data(), plan.Header):]
	err = transfer(ctx, elements, func(piece []byte) error {
		_, err := io.ReadFull(contents, piece)
		return err
	})
	if err != nil {
		return err
	}
	header.Normalize(elements)
	return draft.Seal(ctx, options...)
}

// rest returns what is left of a file, and its size. A pipe has to be read to learn that.
func rest(file *os.File, limit int64) (io.Reader, int64, error) {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		position, err := file.Seek(0, io.SeekCurrent)
		return file, info.Size() - position, err
	}
	contents, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(contents)) > limit {
		return nil, 0, fmt.Errorf("it is larger than the store's capacity of %s", bytesize.Format(limit))
	}
	return bytes.NewReader(contents), int64(len(contents)), err
}

package main

import (
	"bufio"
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
	command := &cobra.Command{Use: "put FILE", Short: "Store a file, and print its id", Args: argumentCount(1, 1),
		Long: "Store a .npy file as a tensor, or any other as plain bytes, and print the id. " +
			"A FILE of - is standard input, which counts as a .npy file if it starts like one."}
	asJSON, raw := addJSONFlag(command), addRawFlag(command)
	chosenID := command.Flags().String("id", "", "the id, as 40 hexadecimal `digits` (default: random)")
	pin := command.Flags().Bool("pin", false, "keep it even if the store is a cache")
	return withRemote(command, func(ctx context.Context, r *remote, arguments []string) (err error) {
		// Reading a pipe cannot be cancelled, so let a signal kill the process. The store then aborts the
		// draft.
		signal.Reset()
		id, path := plasma.NewObjectID(), arguments[0]
		if *chosenID != "" {
			if id, err = plasma.ParseObjectID(*chosenID); err != nil {
				return err
			}
		}
		var options []plasma.Option
		if *pin {
			options = append(options, plasma.Pinned())
		}
		if err := putFile(ctx, r.client, id, path, *raw, options); err != nil {
			return fmt.Errorf("cannot store %s: %w", path, err)
		}
		if *asJSON {
			return printJSON(map[string]string{"id": id.String()})
		}
		_, err = fmt.Println(id)
		return err
	})
}

func putFile(
	ctx context.Context, client *plasma.Client, id plasma.ObjectID, path string, raw bool, options []plasma.Option,
) (err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return errors.Unwrap(err)
		}
		defer file.Close()
	}
	contents, size, err := remainderOf(file, client.Capacity())
	if err != nil {
		return err
	}
	buffered := bufio.NewReader(contents)
	opening, _ := buffered.Peek(len(npy.Magic)) // A later read reports any error again.
	rest := &io.LimitedReader{R: buffered, N: size}
	plan, header := layout.Plan{DataSize: size}, npy.Header{}
	if isNpy(path, raw) || path == "-" && !raw && string(opening) == npy.Magic {
		if plan, header, err = planArray(rest); err != nil {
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
		_, err := io.ReadFull(rest, piece)
		return err
	})
	if err != nil {
		return err
	}
	header.Normalize(elements)
	return draft.Seal(ctx, options...)
}

// planArray reads the header of a .npy file, and returns the object that Python's put would make of its array.
func planArray(file *io.LimitedReader) (plan layout.Plan, header npy.Header, err error) {
	switch header, err = npy.ReadHeader(file); {
	case err != nil:
		err = fmt.Errorf("%w (--raw stores its bytes)", err)
	case file.N != header.Size:
		err = fmt.Errorf("its header promises %d bytes of elements, and it has %d", header.Size, file.N)
	case header.NumPyDType != "":
		plan = header.PythonValue().Plan()
	default:
		tensor := layout.Tensor{DType: header.DType, Shape: header.Shape, Size: header.Size}
		plan, err = layout.NewPlan([]layout.Tensor{tensor}, layout.Lone)
	}
	return plan, header, err
}

// remainderOf returns the unread part of a file, and its size. To learn the size of a pipe it reads it into
// memory, and fails if there are more than limit bytes.
func remainderOf(file *os.File, limit int64) (io.Reader, int64, error) {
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

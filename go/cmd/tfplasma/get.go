package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/tensor/npy"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func newGetCommand() *cobra.Command {
	command := &cobra.Command{Use: "get ID FILE", Short: "Copy an object to a file", Args: argumentCount(2, 2),
		Long: "Write an object's tensor to a .npy file, or its data to any other. " +
			"An ID may be cut short. A FILE of - is standard output, where an array goes in the form of a .npy file.",
		ValidArgsFunction: func(
			command *cobra.Command, before []string, typed string,
		) ([]string, cobra.ShellCompDirective) {
			if len(before) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return completeID(command, before, typed)
		}}
	asJSON, raw := addJSONFlag(command), addRawFlag(command)
	index := command.Flags().Int("tensor", -1, "of an object with several tensors, the one at this `index`")
	command.Flag("tensor").DefValue = "0" // The help leaves out a default of 0, and -1 would only confuse.
	return withRemote(command, func(ctx context.Context, r *remote, arguments []string) error {
		path := arguments[1]
		if path == "-" && (*asJSON || term.IsTerminal(int(os.Stdout.Fd()))) {
			return errors.New("an object's bytes go neither to a terminal nor into JSON: name a file, or use a pipe")
		}
		found, err := r.find(ctx, arguments[0])
		if err != nil {
			return err
		}
		if !found.Sealed {
			return fmt.Errorf("object %s is still being written, by %s", found.ID, joinPIDs(found.Holders))
		}
		briefly, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		object, err := r.client.Get(briefly, found.ID)
		if err != nil {
			return err
		}
		defer object.Release()
		header, data, err := contentsFor(path, object, *raw, *index)
		if err != nil {
			return err
		}
		if err := writeFile(path, func(w io.Writer) error { return writeAll(ctx, w, header, data) }); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		if *asJSON {
			return printJSON(map[string]any{"id": object.ID().String(), "bytes": len(header) + len(data)})
		}
		return nil
	})
}

// contentsFor returns what to write to path: a header, which may be empty, and the data that follows it.
func contentsFor(path string, object *plasma.Object, raw bool, index int) (header, data []byte, err error) {
	if raw || index != -1 {
		return contentsOf(object, isNpy(path, raw), index)
	}
	value, first, isPython := layout.ParsePythonValue(object.Data(), object.Metadata())
	switch {
	case isPython && value.Kind == "bytes" && !isNpy(path, raw):
		return nil, first, nil
	case isPython && value.Kind == "array" && (path == "-" || isNpy(path, raw)):
		return npy.EncodePythonHeader(value), first, nil
	case path == "-":
		if header, data, err = contentsOf(object, true, index); err == nil {
			return header, data, nil
		}
	}
	return contentsOf(object, isNpy(path, raw), index)
}

func contentsOf(object *plasma.Object, asNpy bool, index int) (header, data []byte, err error) {
	if !asNpy && index == -1 {
		return nil, object.Data(), nil
	}
	tensors, err := object.Tensors()
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%w (--raw writes its bytes)", err)
	case index == -1 && len(tensors) == 1:
		index = 0
	case index < 0 || index >= len(tensors):
		return nil, nil, fmt.Errorf("object %s holds %d tensors: give --tensor a number from 0 to %d",
			object.ID(), len(tensors), len(tensors)-1)
	}
	if asNpy {
		header, err = npy.EncodeHeader(wire.DType(tensors[index].DType()), tensors[index].Shape())
	}
	return header, tensors[index].Bytes(), err
}

func writeAll(ctx context.Context, w io.Writer, header, data []byte) error {
	write := func(piece []byte) error {
		_, err := w.Write(piece)
		return err
	}
	if err := write(header); err != nil {
		return err
	}
	return transfer(ctx, data, write)
}

// writeFile calls write to fill the file at path, or standard output for "-". It replaces a regular file only
// once the new one is complete.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return writeOpened(path, 0, 0, write)
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	partial := filepath.Join(filepath.Dir(path), fmt.Sprintf(".tfplasma-%.16s", plasma.NewObjectID()))
	err := writeOpened(partial, os.O_CREATE|os.O_EXCL, mode, write)
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

func writeOpened(path string, flags int, mode os.FileMode, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, mode)
	if err != nil {
		return errors.Unwrap(err)
	}
	return errors.Join(write(file), file.Close())
}

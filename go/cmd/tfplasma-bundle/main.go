// Command tfplasma-bundle makes a folder in which a Go program that uses TensorFlow runs on another machine, with
// no Python. It imports only the standard library, so that `go run` works in any module that requires tfplasma.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const usage = `usage: tfplasma-bundle PROGRAM FOLDER

Copies PROGRAM into FOLDER, and the libraries that it needs into FOLDER/lib.
PROGRAM is a built program, or a Go package to build. FOLDER must be new or empty.
First run: eval "$(python -m tfplasma go-env)"
`

func main() {
	log.SetFlags(0)
	flag.Usage = func() { fmt.Fprint(os.Stderr, usage) }
	if flag.Parse(); flag.NArg() != 2 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal("tfplasma-bundle: ", err)
	}
}

func run(program, folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: remove it, or name another folder", folder)
	}
	if file, err := os.Stat(program); err != nil || file.IsDir() || strings.HasSuffix(program, ".go") {
		scratch, err := os.MkdirTemp("", "tfplasma-bundle-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		if program, err = build(program, scratch); err != nil {
			return err
		}
	}
	contents, err := plan(program)
	if err != nil {
		return err
	}
	return contents.write(folder)
}

// build compiles a Go package into the empty folder scratch, and returns the program's path.
func build(source, scratch string) (string, error) {
	if file, err := os.Stat(source); err == nil && file.IsDir() && filepath.IsLocal(source) {
		source = "./" + filepath.Clean(source) // Go would take a bare name for an import path.
	}
	if _, err := output("go", "build", "-o", scratch, source); err != nil {
		return "", fmt.Errorf("%s is neither a program nor a Go command that builds: %w", source, err)
	}
	built, err := os.ReadDir(scratch)
	if err != nil {
		return "", err
	}
	if len(built) != 1 {
		return "", fmt.Errorf("%s has %d commands: name one", source, len(built))
	}
	return filepath.Join(scratch, built[0].Name()), nil
}

// output runs a tool, and returns what it printed. A failure includes the tool's own complaint.
func output(tool string, arguments ...string) (string, error) {
	var complaint strings.Builder
	command := exec.Command(tool, arguments...)
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", tool, err, strings.TrimSpace(complaint.String()))
	}
	return string(printed), nil
}

package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Package graph looks for the op library in this folder beside the program, and for its version beside that.
const (
	libraryFolder = "lib"
	opLibrary     = "libtfplasma_ops.so"
	opVersion     = "tensorflow_version"
)

var (
	// Every machine has its own glibc, whose parts work only with each other.
	partOfGlibc = regexp.MustCompile(`^(ld-linux.*|lib(anl|c|dl|m|mvec|pthread|resolv|rt|util)\.so\..*)$`)
	// This matches a line of ldd's output. The path is empty if the library was not found.
	listedLibrary = regexp.MustCompile(`(?m)^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$`)
)

// contents is what goes into a bundle.
type contents struct {
	name    string
	program []byte
	// These map the name of each file in the folder of libraries to its source.
	libraries, texts map[string]string
}

// plan reads a built program, and finds all that it needs.
func plan(path string) (*contents, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program: %w", path, err)
	}
	c := &contents{filepath.Base(path), program, map[string]string{}, map[string]string{}}
	if file.SectionByType(elf.SHT_DYNAMIC) == nil {
		return c, nil
	}
	if err := c.addLibrariesOf(path); err != nil {
		return nil, err
	}
	// A Go program has the name of each of its functions, even after it is stripped.
	if bytes.Contains(program, []byte("tfplasma/go/graph.LoadOps")) {
		if err := c.addOpLibrary(path); err != nil {
			return nil, err
		}
	}
	if len(c.libraries) == 0 {
		return c, nil
	}
	notices := filepath.Join(filepath.Dir(c.libraries["libtensorflow_cc.so.2"]), "THIRD_PARTY_NOTICES.txt")
	if _, err := os.Stat(notices); err == nil {
		c.texts[filepath.Base(notices)] = notices
	}
	return c, setSearchPath(file, program, "$ORIGIN/"+libraryFolder)
}

// addLibrariesOf adds the libraries that the file at path needs, unless one of that name is there already.
func (c *contents) addLibrariesOf(path string) error {
	listing, err := output("ldd", "--", path)
	if err != nil {
		return err
	}
	for _, line := range listedLibrary.FindAllStringSubmatch(listing, -1) {
		switch name, source := filepath.Base(line[1]), line[2]; {
		case c.libraries[name] != "" || partOfGlibc.MatchString(name):
		case source == "":
			return fmt.Errorf("%s needs %s, which is not found: add its folder to LD_LIBRARY_PATH", path, name)
		default:
			c.libraries[name] = source
		}
	}
	return nil
}

func (c *contents) addOpLibrary(program string) error {
	path := os.Getenv("TFPLASMA_OP_LIBRARY")
	if path == "" {
		return fmt.Errorf(`%s uses tfplasma's ops: run eval "$(python -m tfplasma go-env)" to find their library`,
			filepath.Base(program))
	}
	c.libraries[opLibrary], c.texts[opVersion] = path, filepath.Join(filepath.Dir(path), opVersion)
	if _, err := os.Stat(c.texts[opVersion]); err != nil {
		return fmt.Errorf("TFPLASMA_OP_LIBRARY does not name tfplasma's op library: %w", err)
	}
	return c.addLibrariesOf(path)
}

// write fills a folder that is new or empty. If it fails, it leaves the folder empty.
func (c *contents) write(folder string) (err error) {
	program, libraries := filepath.Join(folder, c.name), filepath.Join(folder, libraryFolder)
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(program), os.RemoveAll(libraries))
		}
	}()
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if len(c.libraries) > 0 {
		if err := c.writeLibraries(libraries); err != nil {
			return err
		}
	}
	return os.WriteFile(program, c.program, 0o755)
}

func (c *contents) writeLibraries(folder string) error {
	if err := os.Mkdir(folder, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.libraries)) {
		// Only debuggers read the symbols that strip leaves out.
		if _, err := output("strip", "-o", filepath.Join(folder, name), "--", c.libraries[name]); err != nil {
			return err
		}
	}
	for name, source := range c.texts {
		text, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

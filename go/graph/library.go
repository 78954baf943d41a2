//go:build cgo

// Package graph adds tfplasma's ops to TensorFlow graphs: objects, staging areas and barriers, and
// two patterns built on them, Prefetcher and Gather.
//
// As in package op, each function takes a scope first and leaves any failure for its Finalize.
// The graphs hold only TensorFlow's ops and tfplasma's, so any binding that has loaded the op
// library can run them.
package graph

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/privatestore"
	"github.com/tfplasma/tfplasma/go/tf"
)

const (
	libraryVariable = "TFPLASMA_OP_LIBRARY"
	libraryRunfile  = "tfplasma/python/tfplasma/_ops/libtfplasma_ops.so"
)

var library struct {
	sync.Mutex
	loaded os.FileInfo
	path   string
}

// LoadOps loads the op library at path. An empty path means the one that tfplasma-bundle put beside
// the program, or else $TFPLASMA_OP_LIBRARY, or else the target @tfplasma//ops:library among
// Bazel's runfiles.
//
// The functions of this package call LoadOps("") when they need to. Call it yourself to name a
// path, or before importing a graph or a SavedModel that holds the ops.
//
// It fails with tf.NotFound if there is no library, and with tf.FailedPrecondition if the library was
// built for another TensorFlow, or a different one is loaded already.
func LoadOps(path string) error {
	library.Lock()
	defer library.Unlock()
	if path == "" && library.loaded != nil {
		return nil
	}
	if path = cmp.Or(path, findInBundle(), os.Getenv(libraryVariable), findInRunfiles()); path == "" {
		return tf.NotFound.Errorf("cannot find tfplasma's op library: "+
			`run eval "$(python -m tfplasma go-env)", which sets %s, or give graph.LoadOps its path, `+
			"or under Bazel add @tfplasma//ops:library to the target's data", libraryVariable)
	}
	path, err := filepath.Abs(path) // Or else dlopen would search for a bare name.
	if err != nil {
		return err
	}
	file, err := os.Stat(path)
	if err != nil {
		return tf.NotFound.Errorf("cannot find tfplasma's op library: %w", err)
	}
	if err := checkVersion(path); err != nil {
		return err
	}
	if library.loaded != nil && !os.SameFile(file, library.loaded) {
		return tf.FailedPrecondition.Errorf(
			"cannot load %s: the op library was already loaded from %s", path, library.path)
	}
	if _, err := tf.LoadLibrary(path); err != nil {
		return tf.CodeOf(err).Errorf("cannot load tfplasma's op library: %w", err)
	}
	library.loaded, library.path = file, path
	return nil
}

// checkVersion requires that the library at path was built for this TensorFlow. TensorFlow has no stable
// C++ ABI, so another version's library may load and then crash.
func checkVersion(path string) error {
	recorded, err := os.ReadFile(filepath.Join(filepath.Dir(path), "tensorflow_version"))
	if err != nil {
		return tf.FailedPrecondition.Errorf("cannot tell which TensorFlow %s was built for: %w", path, err)
	}
	if builtFor := strings.TrimSpace(string(recorded)); builtFor != tf.Version() {
		return tf.FailedPrecondition.Errorf("%s was built for TensorFlow %s, but this program runs on %s: "+
			"install tensorflow==%[2]s, or take a library that fits from `python -m tfplasma go-env`",
			path, builtFor, tf.Version())
	}
	return nil
}

func findInBundle() string {
	executable, _ := os.Executable()
	path := filepath.Join(filepath.Dir(executable), "lib", filepath.Base(libraryRunfile))
	if _, err := os.Stat(path); executable == "" || err != nil {
		return ""
	}
	return path
}

func findInRunfiles() string {
	executable, _ := os.Executable()
	for _, directory := range []string{os.Getenv("RUNFILES_DIR"), os.Getenv("TEST_SRCDIR"), executable + ".runfiles"} {
		path := filepath.Join(directory, libraryRunfile)
		if _, err := os.Stat(path); directory != "" && err == nil {
			return path
		}
	}
	return ""
}

// DefaultSocket returns the socket that ops use if they name none: $TFPLASMA_SOCKET, or else that of
// this process's private store, which it starts on first use. It fails if that store cannot start.
func DefaultSocket() (string, error) { return privatestore.DefaultSocket() }

// Command apidiff compares the public Go packages with a record of a release, by the rules of
// golang.org/x/exp/apidiff. It is a module of its own, so that users of tfplasma do not download its imports.
//
// Usage: apidiff record|check TREE FOLDER, where TREE is a checkout and FOLDER has a file for each package.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"log"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const root = "github.com/tfplasma/tfplasma/go/"

var public = []string{"plasma", "store", "tf", "tf/op", "graph", "federated"}

func main() {
	log.SetFlags(0)
	actions := map[string]func(*types.Package, string) error{"record": record, "check": check}
	if len(os.Args) != 4 || actions[os.Args[1]] == nil {
		log.Fatal("usage: apidiff record|check TREE FOLDER")
	}
	action, tree, folder := actions[os.Args[1]], os.Args[2], os.Args[3]
	var failures []error
	for _, name := range public {
		pkg, err := load(tree, root+name)
		if err == nil {
			err = action(pkg, filepath.Join(folder, strings.ReplaceAll(name, "/", "_")+".export"))
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		log.Fatal(err)
	}
}

func load(tree, path string) (*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: tree, Mode: packages.NeedName | packages.NeedTypes}, path)
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, fmt.Errorf("%s does not compile", path)
	}
	return loaded[0].Types, nil
}

func record(pkg *types.Package, file string) error {
	var data bytes.Buffer
	// An empty file set keeps the paths of the recording machine out of the record.
	if err := gcexportdata.Write(&data, token.NewFileSet(), pkg); err != nil {
		return err
	}
	return os.WriteFile(file, data.Bytes(), 0o644)
}

func check(today *types.Package, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	imports := map[string]*types.Package{}
	released, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), imports, today.Path())
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	adoptAliasedTypes(released)
	adoptAliasedTypes(today)
	var breaks []error
	for _, change := range apidiff.Changes(released, today).Changes {
		if !change.Compatible {
			breaks = append(breaks, fmt.Errorf("%s: %s", today.Path(), change.Message))
		}
	}
	return errors.Join(breaks...)
}

// adoptAliasedTypes makes pkg the declaring package of each internal type that it exports by an alias.
// Otherwise apidiff would compare only the name of such a type, and not its fields and methods.
func adoptAliasedTypes(pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		alias, ok := pkg.Scope().Lookup(name).(*types.TypeName)
		if !ok || !alias.Exported() || !alias.IsAlias() {
			continue
		}
		named, ok := types.Unalias(alias.Type()).(*types.Named)
		if ok && named.Obj().Pkg() != nil && strings.Contains(named.Obj().Pkg().Path(), "/internal/") {
			*named.Obj() = *types.NewTypeName(token.NoPos, pkg, name, named)
			adoptMethods(pkg, named)
		}
	}
}

// adoptMethods moves a type's methods to pkg with it. An unexported method is looked up only in the package of
// its type, so the type would otherwise seem not to implement an interface that has such a method.
func adoptMethods(pkg *types.Package, named *types.Named) {
	methods := named.Methods()
	if declared, ok := named.Underlying().(*types.Interface); ok {
		methods = declared.ExplicitMethods()
	}
	for method := range methods {
		*method = *types.NewFunc(token.NoPos, pkg, method.Name(), method.Signature())
	}
}

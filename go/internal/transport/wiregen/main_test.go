package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

const root = "../../../.."

func TestGeneratedFilesAreFresh(t *testing.T) {
	files, err := generate(root)
	check.OK(t, err)
	for path, want := range files {
		if got, err := os.ReadFile(filepath.Join(root, path)); err != nil || string(got) != want {
			t.Errorf("%s is stale: run go generate ./go/internal/transport/wire", path)
		}
	}
}

func TestAmbiguousSchemasAreRefused(t *testing.T) {
	const structs = "structs: [{name: Tail, fields: [{name: a, type: u8}, {name: b, type: rest}]}]\n"
	for request, want := range map[string]string{
		"kind: 1":                  "kind 1 is taken",
		"kind: 2, no_replay: true": "no_replay",
		"kind: 2, no_reply: true, reply: [{name: a, type: u8}]":         "both",
		"kind: 2, fields: [{name: a, type: list u7}]":                   "not defined",
		"kind: 2, fields: [{name: a, type: list Tail}]":                 "cannot be an item",
		"kind: 2, fields: [{name: a, type: rest}, {name: b, type: u8}]": "must come last",
		"kind: 2, fields: [{name: a, type: Tail}, {name: b, type: u8}]": "must come last",
	} {
		source := structs + "requests: [{name: A, doc: Does., kind: 1}, {name: B, doc: Does., " + request + "}]"
		if _, err := parseSchema([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", request, err, want)
		}
	}
}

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
		"no_replay: true": "no_replay",
		"no_reply: true, reply: [{name: a, type: u8}]":         "both",
		"fields: [{name: a, type: list u7}]":                   "not defined",
		"fields: [{name: a, type: list Tail}]":                 "cannot be an item",
		"fields: [{name: a, type: rest}, {name: b, type: u8}]": "must come last",
		"fields: [{name: a, type: Tail}, {name: b, type: u8}]": "must come last",
	} {
		source := structs + "requests: [{name: B, doc: Does., " + request + "}]"
		if _, err := parseSchema([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", request, err, want)
		}
	}
}

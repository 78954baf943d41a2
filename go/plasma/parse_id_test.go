package plasma_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

const spelledID = "00ff0123456789abcdef0123456789abcdef0a0b"

func TestAnIDIsParsedHoweverItWasPrinted(t *testing.T) {
	for _, text := range []string{
		spelledID, strings.ToUpper(spelledID), " " + spelledID + "\r\n", "0x" + spelledID,
		"ObjectID(" + spelledID + ")",
	} {
		check.Equal(t, check.Must(plasma.ParseObjectID(text)).String(), spelledID)
	}
	for _, text := range []string{"", spelledID[2:], spelledID + "00", "g" + spelledID[1:], "ObjectID(" + spelledID} {
		check.Fails(t, check.ErrorOf(plasma.ParseObjectID(text)), plasma.ErrInvalid, "40 hexadecimal digits", text)
	}
}

func FuzzParseObjectID(f *testing.F) {
	f.Add("ObjectID(" + spelledID + ")")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := plasma.ParseObjectID(text); err == nil && !strings.Contains(strings.ToLower(text), id.String()) {
			t.Fatalf("%q was read as %s", text, id)
		}
	})
}

func TestAnIDIsHexadecimalInJSON(t *testing.T) {
	ids, decoded := map[plasma.ObjectID]plasma.ObjectID{a: b}, map[plasma.ObjectID]plasma.ObjectID{}
	encoded := must(json.Marshal(ids))
	check.Equal(t, string(encoded), `{"`+a.String()+`":"`+b.String()+`"}`)
	check.OK(t, json.Unmarshal(encoded, &decoded))
	check.Equal(t, decoded, ids)
	id := c
	check.Fails(t, json.Unmarshal([]byte(`"6162"`), &id), plasma.ErrInvalid, "40 hexadecimal digits")
	check.Equal(t, id, c)
}

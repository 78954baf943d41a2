package tffvalue_test

import (
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
)

var notations = []string{
	"int32", "str[2]", "bfloat16[?,3]", "bool(shape=None)", "<>", "<a=int32,<b=float64>>", "int64*", "<x=int8*>*",
	"( -> int32)", "(<int32,bool> -> (int32 -> complex64))", "int32@SERVER", "{uint8[0]}@CLIENTS", "<a=int32>@CLIENTS",
}

func TestTypesPrintAsTheyAreWritten(t *testing.T) {
	for _, text := range notations {
		check.Equal(t, fedtest.Type(text).String(), text)
	}
}

func TestBadNotationSaysWhatIsWanted(t *testing.T) {
	for text, phrase := range map[string]string{
		"": "a dtype", "int33": "a dtype", "<int32": `">"`, "int32[x]": "a size", "int32@MOON": "SERVER or CLIENTS",
		"{int32}": `"@"`, "(int32)": `"->"`, "int32 int32": "the end",
		strings.Repeat("<", 1e6): "less nesting", "int32" + strings.Repeat("*", 1e6): "less nesting",
	} {
		check.Fails(t, check.ErrorOf(tffvalue.ParseType(text)), tfcode.InvalidArgument, phrase)
	}
}

func TestAssignabilityAndEquivalence(t *testing.T) {
	for wide, narrow := range map[string]string{
		"int32[?]": "int32[2]", "int32(shape=None)": "int32[?,2]", "<a=int32>": "<int32>", "int32[?]*": "int32[2]*",
		"{int32}@CLIENTS": "int32@CLIENTS", "(int32[2] -> bool[?])": "(int32[?] -> bool[1])",
	} {
		a, b := fedtest.Type(wide), fedtest.Type(narrow)
		got := []bool{
			tffvalue.Assignable(a, b), tffvalue.Assignable(b, a), tffvalue.Equivalent(a, b), tffvalue.Equivalent(a, a),
		}
		check.Equal(t, got, []bool{true, false, false, true})
	}
	for one, other := range map[string]string{
		"int32": "int64", "int32[?]": "int32", "<a=int32>": "<b=int32>", "<int32>": "<int32,int32>",
		"int32@SERVER": "int32@CLIENTS", "( -> int32)": "(int32 -> int32)", "int32*": "int32",
	} {
		a, b := fedtest.Type(one), fedtest.Type(other)
		check.Equal(t, tffvalue.Assignable(a, b) || tffvalue.Assignable(b, a), false)
	}
}

func FuzzParseType(f *testing.F) {
	for _, text := range notations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := tffvalue.ParseType(text)
		if err != nil {
			check.Fails(t, err, tfcode.InvalidArgument)
			return
		}
		again, err := tffvalue.ParseType(parsed.String())
		check.OK(t, err)
		check.Equal(t, tffvalue.Equivalent(again, parsed), true)
	})
}

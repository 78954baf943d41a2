package plasma_test

import (
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// tests/go/python_values_test.py checks against Python's own elements.
func TestANestHasTheNamesThatPythonGivesIt(t *testing.T) {
	x := plasma.Component{DType: plasma.Int8}
	expect := func(components []plasma.Component, want ...string) {
		t.Helper()
		check.Equal(t, slices.EqualFunc(components, want, func(c plasma.Component, name string) bool {
			return c.Name == name
		}), true)
	}
	expect(plasma.Tuple{x, x}.Components(), "", "")
	expect(plasma.Dict{"b": x, "a": x}.Components(), "a", "b")
	expect(plasma.Dict{"$[0]": x}.Components(), `$["$[0]"]`)
	expect(plasma.Dict{"": x}.Components(), `$[""]`)
	expect(plasma.Tuple{plasma.Dict{"é\"\n\x01<": x}, x}.Components(), `$[0]["é\"\n\u0001<"]`, "$[1]")
	expect(plasma.Tuple{x, plasma.Dict{}}.Components(), "$[0]", "$[1]<empty/dict#0>.nothing")
	expect(plasma.Dict{"a": slices.Repeat(plasma.Tuple{x}, 11)}.Components()[9:], `$["a"][09]`, `$["a"][10]`)

	client, _ := twoClients(t, 1<<20)
	_, err := client.StagingArea(t.Context(), "a", plasma.StagingConfig{Components: plasma.Tuple{x, nil}.Components()})
	check.Fails(t, err, plasma.ErrInvalid, "dtype 0")
}

func TestAnElementFindsItsTensorsByName(t *testing.T) {
	element := func(names ...string) *plasma.Element {
		e := &plasma.Element{Names: names}
		for i := range names {
			e.Tensors = append(e.Tensors, vector(int8(i)))
		}
		return e
	}
	indexOf := func(e *plasma.Element, name string) int8 { return must(plasma.Values[int8](must(e.Tensor(name))))[0] }
	flat := element("image", "label")
	check.Equal(t, [2]int8{indexOf(flat, "label"), indexOf(flat, plasma.Path("label"))}, [2]int8{1, 1})
	check.Fails(t, check.ErrorOf(flat.Tensor("lable")), plasma.ErrNotFound, `"lable", only ["image" "label"]`)
	check.Equal(t, indexOf(element("", ""), plasma.Path(1)), 1)
	check.Fails(t, check.ErrorOf(element("", "").Tensor("")), plasma.ErrInvalid, "several")
	nested := element(`$["a"][00]`, `$["a"][10]`, `$["b[01]"]`, `$["c"]<list#0>.item<m:P#0>.x`, `$["d"]<text#0>.utf8`)
	names := []string{plasma.Path("a", 0), plasma.Path("a", 10), "b[01]", plasma.Path("c", 0, "x"), "d"}
	for want, name := range names {
		check.Equal(t, indexOf(nested, name), int8(want))
	}
	check.Fails(t, check.ErrorOf(nested.Tensor("a")), plasma.ErrNotFound)
}

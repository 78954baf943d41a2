//go:build cgo

package federated_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
)

func resolves(t *testing.T, computation federated.Value, want string) {
	t.Helper()
	e := fedtest.Drive(t, federated.NewResolvingExecutor(leaf()))
	e.Gives(e.Value(computation), want)
}

func TestLambdaOfThreeSumsTakesANamedOrUnnamedArgument(t *testing.T) {
	x, y := fedtest.At(0), fedtest.At(1)
	body := fedtest.Tuple(fedtest.Apply(add, x, x), fedtest.Apply(add, x, y), fedtest.Apply(add, y, y))
	sums := fedtest.Lambda("", body)
	resolves(t, fedtest.Apply(sums, 10, 20), "<20,30,40>")
	resolves(t, fedtest.Apply(sums, map[string]int{"x": 10, "y": 20}), "<20,30,40>")
}

var adder = fedtest.Lambda("",
	federated.Lambda{Parameter: "y", Result: fedtest.Apply(add, fedtest.X, federated.Reference("y"))})

func TestInnerLambdaCapturesItsScope(t *testing.T) {
	resolves(t, fedtest.Apply(fedtest.Apply(adder, 10), 1), "11")
}

func TestFunctionAsArgumentIsAppliedTwice(t *testing.T) {
	twice := fedtest.Lambda("", fedtest.Apply(fedtest.At(0), fedtest.Apply(fedtest.At(0), fedtest.At(1))))
	resolves(t, fedtest.Apply(twice, addOne, 10), "12")
}

func TestBlockLocalsHaveLexicalScope(t *testing.T) {
	resolves(t, federated.Block{
		Locals: []federated.Element{
			{Name: "x", Value: fedtest.Value(1, "")},
			{Name: "first", Value: federated.Lambda{Result: fedtest.X}},
			{Name: "x", Value: fedtest.Apply(addOne, fedtest.X)},
		},
		Result: fedtest.Tuple(fedtest.Apply(federated.Reference("first")), fedtest.X),
	}, "<1,2>")
}

//go:build cgo

package federated_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
)

var (
	atClients = fedtest.Value([]int{1, 2, 3}, "{int32}@CLIENTS")
	atServer  = fedtest.Value(5, "int32@SERVER")
	digits    = fedtest.Value([]int{1, 2, 3}, "int32*")
	twoCPUs   = federated.StackConfig{
		ServerDevice: "/device:CPU:0", ClientDevices: []string{"/device:CPU:1", "/device:CPU:2"},
	}
)

// applyTo calls an intrinsic step by step, since a serialized computation cannot hold data.
func applyTo(e fedtest.Driver, intrinsic string, arguments ...any) federated.ValueID {
	var argument any = arguments
	if len(arguments) == 1 {
		argument = arguments[0]
	}
	return e.Call(e.Value(federated.Intrinsic(intrinsic)), e.Value(argument))
}

func TestIntrinsics(t *testing.T) {
	keys := fedtest.Value([][]int{{2, 0, 2}, {1}, {}}, "{int32[?]}@CLIENTS")
	stacks := map[string]fedtest.Driver{
		"one executor": local(t, federated.StackConfig{}, 3), "devices": local(t, twoCPUs, 3),
		"caching": local(t, federated.StackConfig{Caching: true}, 3), "remote": serveLocal(t).executor(3),
	}
	for name, c := range map[string]struct {
		arguments []any
		want      string
	}{
		"federated_value_at_server":  {[]any{7}, "7@server"},
		"federated_value_at_clients": {[]any{7}, "{7,7,7}@clients"},
		"federated_eval_at_server":   {[]any{ten}, "10@server"},
		"federated_eval_at_clients":  {[]any{ten}, "{10,10,10}@clients"},
		"federated_broadcast":        {[]any{atServer}, "{5,5,5}@clients"},
		"federated_map":              {[]any{fedtest.Apply(adder, 10), atClients}, "{11,12,13}@clients"},
		"federated_map_all_equal":    {[]any{addOne, fedtest.Value(1, "int32@CLIENTS")}, "{2,2,2}@clients"},
		"federated_apply":            {[]any{addOne, atServer}, "6@server"},
		"federated_zip_at_clients":   {[]any{atClients, []any{atClients}}, "{<1,<1>>,<2,<2>>,<3,<3>>}@clients"},
		"federated_zip_at_server":    {[]any{atServer, atServer}, "<5,5>@server"},
		"federated_aggregate":        {[]any{atClients, 9, appendDigit, add, addOne}, "9124@server"},
		"sequence_reduce":            {[]any{digits, 9, appendDigit}, "9123"},
	} {
		for stack, e := range stacks {
			t.Run(name+"/"+stack, func(*testing.T) { e.Gives(applyTo(e, name, c.arguments...), c.want) })
		}
	}
	for stack, e := range stacks {
		t.Run("sequences/"+stack, func(t *testing.T) {
			gives := func(id federated.ValueID, as, want string) {
				check.Equal(t, fedtest.Show(fedtest.Value(check.Must(e.Compute(t.Context(), id)), as)), want)
			}
			selected := applyTo(e, "federated_select", keys, fedtest.Value(2, "int32@SERVER"), atServer, appendDigit)
			gives(selected, "{int32*}@CLIENTS", "{(52,50,52),(51),()}@clients")
			gives(applyTo(e, "args_into_sequence", 1, 2), "int32(shape=None)*", "(1,2)")
			mapped := applyTo(e, "sequence_map", addOne, digits)
			gives(mapped, "int32*", "(2,3,4)")
			reduce := e.Value(federated.Intrinsic("sequence_reduce"))
			e.Gives(e.Call(reduce, e.Struct(mapped, e.Value(9), e.Value(appendDigit))), "9234")
		})
	}
}

func TestMapAtTheServerWithNoClients(t *testing.T) {
	function := fedtest.Lambda("(int32@SERVER -> int32@SERVER)", fedtest.Apply("federated_map", addOne, fedtest.X))
	check.Equal(t, invokeLocally(t, function, 10), "11@server")
}

func TestMappedLambdaTakesAlongOnlyWhatItUses(t *testing.T) {
	addFirst := federated.Lambda{Parameter: "y", Result: fedtest.Apply(add, fedtest.At(0), federated.Reference("y"))}
	function := fedtest.Lambda("(<int32,{int32}@CLIENTS> -> {int32}@CLIENTS)",
		fedtest.Apply("federated_map", addFirst, fedtest.At(1)))
	check.Equal(t, invokeLocally(t, function, []any{10, []int{1, 2}}), "{11,12}@clients")
}

func TestAggregateOfNoClientsWithAnUntypedReport(t *testing.T) {
	e := local(t, federated.StackConfig{}, 0)
	nobody := fedtest.Value([]int{}, "{int32}@CLIENTS")
	e.Gives(applyTo(e, "federated_aggregate", nobody, 9, add, add, fedtest.Lambda("", fedtest.X)), "9@server")
}

func TestLongSequenceIsReduced(t *testing.T) {
	e := local(t, federated.StackConfig{}, 0)
	e.Gives(applyTo(e, "sequence_reduce", fedtest.Value(slices.Repeat([]int{2}, 200), "int32*"), 0, add), "400")
}

func TestClientsRunInParallel(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	var children []federated.Executor
	for range 3 {
		children = append(children, &tracer{Executor: leaf(), before: sync.OnceValue(func() error {
			arrived.Done()
			arrived.Wait()
			return nil
		})})
	}
	e := fedtest.Drive(t, federated.NewFederatingExecutor(leaf(), leaf(), children...))
	e.Gives(applyTo(e, "federated_map", addOne, atClients), "{2,3,4}@clients")
}

// anyComputation draws a random computation, which usually has type errors.
func anyComputation(t *rapid.T, depth int) federated.Value {
	intrinsics := strings.Fields(`federated_value_at_server federated_value_at_clients
		federated_eval_at_server federated_eval_at_clients federated_zip_at_server federated_zip_at_clients
		federated_broadcast federated_map federated_aggregate federated_select
		sequence_map sequence_reduce args_into_sequence`)
	part := func() federated.Value { return anyComputation(t, depth-1) }
	parts := func() (all []any) {
		for range rapid.IntRange(0, 5).Draw(t, "count") {
			all = append(all, part())
		}
		return all
	}
	switch rapid.IntRange(0, 6*min(depth, 1)).Draw(t, "kind") {
	case 0:
		atoms := fedtest.Tuple(1, []int{0}, "a", addOne, add, ten, atClients, atServer,
			digits, fedtest.X, []any{}, federated.Intrinsic("federated_map"))
		return atoms[rapid.IntRange(0, len(atoms)-1).Draw(t, "atom")].Value
	case 1:
		return fedtest.Tuple(parts()...)
	case 2:
		return fedtest.Lambda("", part())
	case 3:
		return federated.Selection{Source: part(), Index: rapid.IntRange(-1, 2).Draw(t, "index")}
	case 4:
		return fedtest.Apply(part(), parts()...)
	}
	return fedtest.Apply(rapid.SampledFrom(intrinsics).Draw(t, "intrinsic"), parts()...)
}

func evaluatesAnything(t testing.TB) func(*rapid.T) {
	bottom := &tracer{Executor: leaf()}
	e := local(t, bottom.asLeaf(), 3)
	return func(t *rapid.T) {
		_, err := e.Try(anyComputation(t, 3))
		fedtest.RequireNoRetry(t, err)
		check.Equal(t, bottom.live.Load(), 0)
	}
}

func TestAnyComputationEndsAndLeavesNoValue(t *testing.T) { check.Property(t, evaluatesAnything(t)) }

func FuzzEvaluate(f *testing.F) {
	for seed := range byte(8) {
		choices := make([]byte, 4096)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(choices)
		f.Add(choices)
	}
	f.Fuzz(func(t *testing.T, choices []byte) { rapid.MakeFuzz(evaluatesAnything(t))(t, choices) })
}

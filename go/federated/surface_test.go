//go:build cgo

package federated_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

// An exported method or field of an aliased type is public, though its code is in an internal package.
func TestAliasedTypesExportOnlyWhatIsDocumented(t *testing.T) {
	for want, value := range map[string]any{
		"DType Shape String UnknownRank":        federated.TensorType{},
		"Index String":                          federated.StructType{},
		"Element String":                        federated.SequenceType{},
		"Parameter Result String":               federated.FunctionType{},
		"AllEqual Member Placement String":      federated.PlacedType{},
		"Name Type":                             federated.Field{},
		"String Tensor Value":                   federated.Tensor{},
		"Get Ragged String":                     federated.Struct{},
		"Name Value":                            federated.Element{},
		"Elements":                              federated.Sequence{},
		"AllEqual MemberType Members Placement": federated.Placed{},
		"Graph InitOp Parameter Result SessionToken Type": &federated.TensorFlow{},
		"Dataset DatasetGraph Elements Tensor":            federated.Binding{},
		"Parameter Result Type":                           federated.Lambda{},
		"Locals Result":                                   federated.Block{},
		"Argument Function":                               federated.Call{},
		"Index Source":                                    federated.Selection{},
		"Content Type URI":                                federated.Data{},
		"Count DType":                                     federated.Size{},
		"Executor History":                                &federated.SizingExecutor{},
	} {
		check.Equal(t, exportedNames(value), want)
	}
	for _, value := range []any{
		federated.AtServer, federated.Reference(""), federated.Intrinsic(""), federated.NoArgument,
		federated.Cardinalities{},
	} {
		check.Equal(t, exportedNames(value), "")
	}
}

// exportedNames lists a value's exported fields and methods, but not the methods of the fields that it embeds.
func exportedNames(value any) string {
	names := map[string]bool{}
	for method := range reflect.TypeOf(value).Methods() {
		names[method.Name] = true
	}
	if t := reflect.Indirect(reflect.ValueOf(value)).Type(); t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.IsExported() {
				names[field.Name] = true
			}
			if field.Anonymous {
				for method := range field.Type.Methods() {
					delete(names, method.Name)
				}
			}
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), " ")
}

func TestWrappersOfTypesAndSerialization(t *testing.T) {
	wide, narrow := check.Must(federated.ParseType("int64[?]*")), check.Must(federated.ParseType("int64[1]*"))
	got := []bool{
		federated.Assignable(wide, narrow), federated.Assignable(narrow, wide), federated.Equivalent(wide, narrow),
	}
	check.Equal(t, got, []bool{true, false, false})

	data, _, err := federated.Serialize([][]int{{7}}, narrow)
	check.OK(t, err)
	decoded, _, err := federated.Deserialize(data, wide)
	check.OK(t, err)
	check.Equal(t, fedtest.Show(decoded), "([7])")
	graph := tfproto.Read(data).Child(tffwire.ValueSequence).Child(tffwire.SequenceGraph).Data
	check.Equal(t, fedtest.Show(federated.Dataset(fedtest.Type("int64[1]"), graph)), "([7])")
}

func TestErrorsCallTypesByTheirPublicNames(t *testing.T) {
	check.Fails(t, check.ErrorOf(federated.TypeOf(fedtest.X)), tf.InvalidArgument, "this federated.Reference")
}

package tffvalue

import (
	"reflect"
	"slices"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

// flattenRagged turns nested slices into the parts of a ragged tensor, if t is the type of one:
// <flat_values=T[?,...],nested_row_splits=<int64[?],...>>.
func flattenRagged(value any, t StructType) (parts []any, ok bool) {
	rows := reflect.ValueOf(value)
	isRagged := len(t) == 2 && t[0].Name == "flat_values" && t[1].Name == "nested_row_splits"
	if _, isStruct := value.(Struct); isStruct || !isList(rows) || !isRagged {
		return nil, false
	}
	var nestedSplits []any
	for range As[StructType](t[1].Type) {
		if kind := rows.Type().Elem().Kind(); kind != reflect.Slice {
			return nil, false
		}
		splits, joined := []int64{0}, reflect.Zero(rows.Type().Elem())
		for _, row := range rows.Seq2() {
			joined = reflect.AppendSlice(joined, row)
			splits = append(splits, int64(joined.Len()))
		}
		rows, nestedSplits = joined, append(nestedSplits, splits)
	}
	return []any{rows.Interface(), nestedSplits}, true
}

// Ragged copies a ragged tensor, which is a struct <flat_values,nested_row_splits>, into nested slices. NewValue
// does the reverse. Ragged fails with InvalidArgument if the struct is not a valid ragged tensor.
func (s Struct) Ragged() (any, error) {
	if len(s) != 2 {
		return nil, invalid("%s is not a ragged tensor", Describe(s))
	}
	values, _ := s[0].Value.(Tensor)
	nestedSplits, ok := s[1].Value.(Struct)
	rows := reflect.ValueOf(values.Value())
	if !ok || !isList(rows) {
		return nil, invalid("%s is not a ragged tensor", Describe(s))
	}
	for level := len(nestedSplits) - 1; level >= 0; level-- {
		tensor, err := newTensor(nestedSplits[level].Value, plasma.Int64)
		splits, _ := tensor.Value().([]int64)
		coversRows := len(splits) > 0 && splits[0] == 0 && splits[len(splits)-1] == int64(rows.Len())
		if err != nil || !coversRows || !slices.IsSorted(splits) {
			return nil, invalid("row splits %d of a ragged tensor do not rise from 0 to %d", level, rows.Len())
		}
		grouped := reflect.MakeSlice(reflect.SliceOf(rows.Type()), len(splits)-1, len(splits)-1)
		for i, end := range splits[1:] {
			grouped.Index(i).Set(rows.Slice3(int(splits[i]), int(end), int(end)))
		}
		rows = grouped
	}
	return rows.Interface(), nil
}

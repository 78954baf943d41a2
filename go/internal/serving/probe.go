//go:build cgo

package serving

// This file tries a model on made-up rows, to see whether one row's outputs depend on the others. It can show that a
// model mixes its rows, but never that it does not.

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

const (
	probeRows  = 3
	probeLimit = time.Minute
	// In batches of one size, a row goes through the same arithmetic. Alone, it may go through other kernels, of half
	// precision. These are the differences that count as rounding, as fractions of the output's largest value.
	roundingBesideOthers, roundingAlone = 1e-5, 0.05
)

// A probe makes inputs whose numbers are from low to high.
type probe struct{ low, high float64 }

// Some models mix only large values, and some accept only small ones.
var probes = []probe{{0, 2}, {0, 2}, {-1, 1}, {0, 10}, {0, 255}, {0, 255}, {-1e4, 1e4}, {0, 1e4}}

// checkRowsStayApart fails if the model cannot take batches, or is seen to mix their rows.
func (m *Model) checkRowsStayApart(signature string) error {
	if rows := m.fixedRows(); rows >= 0 {
		return fmt.Errorf("its inputs always have %d rows", rows)
	}
	for _, name := range slices.Sorted(maps.Keys(m.callable.Outputs)) {
		if shape := m.callable.Outputs[name].Shape; shape.NumDimensions() == 0 || shape.Size(0) >= 0 {
			return fmt.Errorf("output %q has shape %s, which has no row for each row of the inputs", name, shape)
		}
	}
	if m.callable.HasEffects() {
		scratch, err := open(m.Folder, signature)
		if err != nil {
			return err
		}
		defer scratch.Close()
		m = scratch
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeLimit)
	defer cancel()
	return m.tryProbes(ctx)
}

func (m *Model) tryProbes(ctx context.Context) error {
	var refusal error
	ran, suspicions, random := false, map[string]int{}, rand.New(rand.NewPCG(1, 1))
	for _, free := range []int64{8, 64, 224} {
		for _, p := range probes {
			r, err := m.runProbe(ctx, p, free, random)
			if err != nil {
				refusal = err
				continue
			}
			ran = true
			for _, name := range slices.Sorted(maps.Keys(r.together)) {
				// Rounding alone can tip one close decision, such as an argmax.
				if suspicions[name] += r.suspicion(name); suspicions[name] >= 2 {
					return fmt.Errorf("a row of its output %q depends on the other rows", name)
				}
			}
		}
		if ran {
			return nil
		}
	}
	slog.Warn("the model refuses made-up rows, so nothing has checked that it keeps its callers apart",
		"error", refusal)
	return nil
}

// probeResults are the outputs for one row: in a batch, in that batch again, beside other rows, and alone.
type probeResults struct{ together, again, besideOthers, alone map[string]values }

// The row is the middle one, so that a sum in either direction shows.
const probedRow = 1

func (m *Model) runProbe(ctx context.Context, p probe, free int64, random *rand.Rand) (r probeResults, err error) {
	rows := make([]map[string]values, 2*probeRows-1)
	for i := range rows {
		rows[i] = map[string]values{}
		for _, name := range slices.Sorted(maps.Keys(m.callable.Inputs)) {
			rows[i][name] = p.makeRow(m.callable.Inputs[name], free, i, random)
		}
	}
	run := func(into *map[string]values, chosen ...int) {
		if err == nil {
			*into, err = m.runRows(ctx, rows, chosen)
		}
	}
	run(&r.together, 0, probedRow, 2)
	run(&r.again, 0, probedRow, 2)
	run(&r.besideOthers, 3, probedRow, 4)
	run(&r.alone, probedRow)
	return r, err
}

// makeRow gives each row's texts another number of words, so that padding to the longest shows.
func (p probe) makeRow(info tf.TensorInfo, free int64, number int, random *rand.Rand) values {
	row := values{shape: shapeFor(info, 1, free)}
	for range row.size() {
		if info.DType == tf.String {
			row.texts = append(row.texts, strings.Repeat(fmt.Sprint(random.IntN(10), " "), number)+"7")
		} else {
			row.numbers = append(row.numbers, p.low+(p.high-p.low)*random.Float64())
		}
	}
	return row
}

func (m *Model) runRows(ctx context.Context, rows []map[string]values, chosen []int) (map[string]values, error) {
	inputs, results := map[string]plasma.Tensor{}, map[string]values{}
	for name, info := range m.callable.Inputs {
		var batch values
		for _, i := range chosen {
			batch = batch.join(rows[i][name])
		}
		var err error
		if inputs[name], err = batch.asTensor(info.DType); err != nil {
			return nil, err
		}
	}
	return results, m.call(ctx, inputs, func(outputs map[string]plasma.Tensor) (err error) {
		for name, output := range outputs {
			if results[name], err = valuesOf(output); err != nil {
				return err
			}
		}
		return nil
	})
}

// suspicion is 2 if an output surely mixes its rows, 1 if it may, and otherwise 0.
func (r probeResults) suspicion(name string) int {
	together, besideOthers, alone := r.together[name], r.besideOthers[name], r.alone[name]
	if together.rows() != probeRows || besideOthers.rows() != probeRows || alone.rows() != 1 {
		return 2
	}
	row := together.row(probedRow)
	switch {
	case !together.isCloseTo(r.again[name], roundingBesideOthers): // It is random, or has state.
		return 0
	case !row.isCloseTo(besideOthers.row(probedRow), roundingBesideOthers):
		return 2
	case !row.isCloseTo(alone, roundingAlone):
		return 1
	}
	return 0
}

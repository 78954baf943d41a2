package main

import (
	"compress/gzip"
	"context"
	"encoding/csv"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// These match digits_data.py.
const (
	pixels    = 64
	batchSize = 32
	testEvery = 5
)

type digit struct {
	image []float32
	row   int64
	label int64
}

// readShare returns the odd rows of the training set. The Python loader has the even ones.
func readShare(path string) (share []digit, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(text).ReadAll()
	for i, row := range rows {
		if i%testEvery == 0 || i%2 == 0 {
			continue
		}
		numbers := make([]float32, len(row))
		for column, field := range row {
			number, parseErr := strconv.ParseFloat(field, 32)
			numbers[column], err = float32(number), errors.Join(err, parseErr)
		}
		share = append(share, digit{numbers[:pixels], int64(i), int64(numbers[pixels])})
	}
	return share, err
}

func load(ctx context.Context) error {
	share, err := readShare(*loadCSV)
	if err != nil {
		return err
	}
	client, err := plasma.Connect(ctx, "")
	if err != nil {
		return err
	}
	defer client.Close()
	// In Python each element is ({"pixels": ..., "row": ...}, labels).
	area, err := client.StagingArea(ctx, "training", plasma.StagingConfig{
		Capacity: 8, Producers: 2,
		Components: plasma.Tuple{
			plasma.Dict{
				"pixels": plasma.Component{DType: plasma.Float32, Shape: []int64{-1, pixels}},
				"row":    plasma.Component{DType: plasma.Int64, Shape: []int64{-1}},
			},
			plasma.Component{DType: plasma.Int64, Shape: []int64{-1}},
		}.Components(),
	})
	if err != nil {
		return err
	}
	err = area.Produce(ctx, func(producer *plasma.StagingArea) error {
		for range *epochs {
			rand.Shuffle(len(share), func(i, j int) { share[i], share[j] = share[j], share[i] })
			for batch := range slices.Chunk(share, batchSize) {
				if err := put(ctx, producer, batch); err != nil {
					return err
				}
			}
			if err := producer.EndEpoch(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, plasma.ErrQueueClosed) { // The trainer has stopped before the last epoch.
		return nil
	}
	return err
}

// put writes a batch straight into the store's memory.
func put(ctx context.Context, area *plasma.StagingArea, batch []digit) error {
	size := int64(len(batch))
	numbers := plasma.Component{DType: plasma.Int64, Shape: []int64{size}}
	layout := []plasma.Component{{DType: plasma.Float32, Shape: []int64{size, pixels}}, numbers, numbers}
	return area.PutInPlace(ctx, layout, func(tensors []plasma.Tensor) error {
		images, imagesErr := plasma.Values[float32](tensors[0])
		rows, rowsErr := plasma.Values[int64](tensors[1])
		labels, labelsErr := plasma.Values[int64](tensors[2])
		if err := errors.Join(imagesErr, rowsErr, labelsErr); err != nil {
			return err
		}
		for i, d := range batch {
			copy(images[i*pixels:], d.image)
			rows[i], labels[i] = d.row, d.label
		}
		return nil
	})
}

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
		share = append(share, digit{numbers[:pixels], int64(numbers[pixels])})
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
	area, err := client.StagingArea(ctx, "digits", plasma.StagingConfig{Producers: 2})
	if err != nil {
		return err
	}
	return area.Produce(ctx, func(producer *plasma.StagingArea) error {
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
}

func put(ctx context.Context, area *plasma.StagingArea, batch []digit) error {
	var images []float32
	var labels []int64
	for _, d := range batch {
		images, labels = append(images, d.image...), append(labels, d.label)
	}
	x, xErr := plasma.NewTensor(images, int64(len(batch)), pixels)
	y, yErr := plasma.NewTensor(labels, int64(len(batch)))
	if err := errors.Join(xErr, yErr); err != nil {
		return err
	}
	return area.Put(ctx, x, y)
}

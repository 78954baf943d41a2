package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// check computes graph.py's results again, pixel by pixel, and returns an error if they differ.
func check(photos, meanColours, edgeMaps plasma.Tensor) error {
	pixels, err1 := plasma.Values[uint8](photos)
	means, err2 := plasma.Values[float32](meanColours)
	edges, err3 := plasma.Values[int32](edgeMaps)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	shape := photos.Shape()
	count, height, width := int(shape[0]), int(shape[1]), int(shape[2])
	if len(means) != 3*count || len(edges) != count*(height-1)*width {
		return fmt.Errorf("results of shapes %v and %v do not fit photos of %v",
			meanColours.Shape(), edgeMaps.Shape(), shape)
	}
	for image := range count {
		var sums [3]int
		for i := range height * width {
			pixel := pixels[3*(image*height*width+i):]
			for channel := range sums {
				sums[channel] += int(pixel[channel])
			}
			if i >= (height-1)*width {
				continue
			}
			want := int32(pixel[3*width+1]) - int32(pixel[1])
			if got := edges[image*(height-1)*width+i]; got != max(want, -want) {
				return fmt.Errorf("image %d, pixel %d: the graph's edge is %d, not %d", image, i, got, max(want, -want))
			}
		}
		for channel, sum := range sums {
			got, want := float64(means[3*image+channel]), float64(sum)/float64(height*width)
			if !(math.Abs(got-want) < 1e-3) {
				return fmt.Errorf("image %d, channel %d: the graph's mean is %v, not %v", image, channel, got, want)
			}
		}
	}
	return nil
}

// Package fallible applies a function that may fail to each item of a slice.
package fallible

// Map returns the results of f for each item, in order. It stops at the first error, and returns that alone.
func Map[From, To any](items []From, f func(i int, item From) (To, error)) ([]To, error) {
	results := make([]To, len(items))
	for i, item := range items {
		var err error
		if results[i], err = f(i, item); err != nil {
			return nil, err
		}
	}
	return results, nil
}

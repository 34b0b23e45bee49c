package pypi

import (
	"slices"

	"boxbuild/pins"
)

// Closure returns those of wheels that the roots name or need, in their order.
func Closure(wheels []pins.Wheel, roots []string) []pins.Wheel {
	requires := make(map[string][]string, len(wheels))
	for _, w := range wheels {
		requires[w.Name] = w.Requires
	}
	reached := map[string]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !reached[name] {
			reached[name] = true
			queue = append(queue, requires[name]...)
		}
	}
	return slices.DeleteFunc(slices.Clone(wheels), func(w pins.Wheel) bool { return !reached[w.Name] })
}

// Package words counts words.
package words

import "strings"

// Count returns how often each word occurs, whatever its case.
func Count(text string) map[string]int {
	counts := map[string]int{}
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		counts[word]++
	}
	return counts
}

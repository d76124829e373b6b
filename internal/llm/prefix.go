package llm

import "strings"

// ByPrefix is a table of facts about models, keyed by how their names start.
type ByPrefix[T any] []struct {
	Prefixes []string
	Value    T
}

// For returns the value of the first row that matches, or the zero value.
func (table ByPrefix[T]) For(model string) (value T) {
	for _, row := range table {
		for _, prefix := range row.Prefixes {
			if strings.HasPrefix(model, prefix) {
				return row.Value
			}
		}
	}
	return value
}

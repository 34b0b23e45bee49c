package runtime

// convertSlice keeps nil apart from empty, since some fields use nil for "not known".
func convertSlice[From, To any](from []From, convert func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = convert(item)
	}
	return to
}

func convertPointer[From, To any](from *From, convert func(From) To) *To {
	if from == nil {
		return nil
	}
	return new(convert(*from))
}

package keeper

// A notifier watches nothing on macOS, where kqueue needs an open file for each
// entry and FSEvents needs cgo. The keeper's periodic checks find every change.
type notifier struct{ ready chan struct{} }

func newNotifier() *notifier          { return &notifier{} }
func (*notifier) add(string) bool     { return false }
func (*notifier) watches(string) bool { return false }
func (*notifier) take() changes       { return changes{} }
func (*notifier) close()              {}

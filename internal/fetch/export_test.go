package fetch

import "time"

func (f *Fetcher) SetSlowAfter(d time.Duration) { f.slowAfter = d }
func (f *Fetcher) SetPatience(d time.Duration)  { f.cache.patience = d }

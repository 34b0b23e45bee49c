package fetch

import "time"

func (f *Fetcher) SetSlowAfter(d time.Duration)    { f.slowAfter = d }
func (f *Fetcher) SetStallTimeout(d time.Duration) { f.cache.stallTimeout = d }

package keeper

// maxChanges limits the changes that are queued while the keeper is busy.
const maxChanges = 1 << 16

// changes are the events that a notifier has received.
type changes struct {
	// writes has each path that was touched, with the number of writes to it that were completed.
	writes map[string]int
	// folders means that a folder has appeared, and lost that some events were dropped.
	folders, lost bool
}

func (c *changes) add(path string, written bool) {
	if c.writes == nil {
		c.writes = map[string]int{}
	}
	if len(c.writes) >= maxChanges {
		c.lost = true
		return
	}
	count := c.writes[path]
	if written {
		count++
	}
	c.writes[path] = count
}

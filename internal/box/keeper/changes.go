package keeper

// maxChanges bounds what piles up while the keeper is busy.
const maxChanges = 1 << 16

// changes is what a notifier has heard.
type changes struct {
	// writes has each path that was touched, with the number of writes to it that were completed.
	writes map[string]int
	// folders says that a folder has appeared, and lost that some changes were not heard.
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

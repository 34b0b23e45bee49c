package files

// born is always 0: APFS never reuses an inode, and lets a file's birth time be set.
func born(string) int64 { return 0 }

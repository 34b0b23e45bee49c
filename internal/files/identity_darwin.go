package files

// Born is always 0: APFS never reuses an inode, and lets a file's birth time be set.
func Born(string) int64 { return 0 }

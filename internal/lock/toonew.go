package lock

import (
	"fmt"
	"strings"
	"time"

	"boxbuild/internal/agent"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// maxTooNew is the most releases that are named.
const maxTooNew = 4

// TooNewNote says in one line which releases a minimum age held back, and how to take one anyway.
// command has a %s for the arguments of `pins update`. For no release the note is empty.
func TooNewNote(tooNew []pins.Change, minAge time.Duration, command string) string {
	if len(tooNew) == 0 {
		return ""
	}
	age := text.Count(int(minAge.Hours()), "hour")
	if day := 24 * time.Hour; minAge%day == 0 {
		age = text.Count(int(minAge/day), "day")
	}
	take := fmt.Sprintf(command, "--fix "+fixFor(tooNew[0]).String())
	if c := tooNew[0]; len(tooNew) == 1 {
		return fmt.Sprintf("%s %s is under %s old (min-age), so %s is locked; `%s` takes it now", fixFor(c).Name, c.New, age, c.Old, take)
	}
	var releases []string
	for _, c := range tooNew {
		releases = append(releases, fixFor(c).Name+" "+c.New)
	}
	return fmt.Sprintf("held back %d releases that are under %s old (min-age): %s; to take one now, run for example `%s`",
		len(tooNew), age, strings.Join(text.Few(releases, maxTooNew), ", "), take)
}

// fixFor returns the fix that takes a release. A change names an agent by its pin, and a fix by its name.
func fixFor(c pins.Change) pins.Fix {
	fix := pins.Fix{Kind: c.Kind, Name: c.Pin, Version: c.New}
	for _, row := range agent.All {
		if c.Kind == pins.KindAgent && row.VersionPin == c.Pin {
			fix.Name = row.Name
		}
	}
	return fix
}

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
func TooNewNote(d pins.Declaration, tooNew []pins.Change, minAge time.Duration, command string) string {
	if len(tooNew) == 0 {
		return ""
	}
	age := text.Count(int(minAge.Hours()), "hour")
	if day := 24 * time.Hour; minAge%day == 0 {
		age = text.Count(int(minAge/day), "day")
	}
	first := pins.Fix{Kind: tooNew[0].Kind, Name: nameOf(d, tooNew[0]), Version: tooNew[0].New}
	take := fmt.Sprintf(command, text.ShellJoin([]string{"--fix", first.String()}))
	if len(tooNew) == 1 {
		return fmt.Sprintf("%s %s is under %s old (min-age), so %s was chosen; `%s` takes it now", first.Name, first.Version, age, tooNew[0].Old, take)
	}
	var releases []string
	for _, c := range tooNew {
		releases = append(releases, nameOf(d, c)+" "+c.New)
	}
	return fmt.Sprintf("held back %d releases that are under %s old (min-age): %s; to take one now, run for example `%s`",
		len(tooNew), age, strings.Join(text.Few(releases, maxTooNew), ", "), take)
}

// nameOf returns a pin's name as a fix has it. A change calls the agent by its override, which two agents share.
func nameOf(d pins.Declaration, c pins.Change) string {
	if c.Kind == pins.KindAgent {
		return agent.Choice(d.Agent).Row().Name
	}
	return c.Pin
}

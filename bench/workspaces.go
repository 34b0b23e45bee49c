package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// poller reads each path that it is given until that is covered. It answers with
// the times at which it could last read the file, and at which it found the cover.
const poller = `
import os, sys, time
for line in sys.stdin:
    path, seen = line.strip(), 0.0
    print(flush=True)
    while not (os.path.exists(path) and os.statvfs(path).f_flag & os.ST_RDONLY):
        before = time.time()
        if os.path.exists(path) and os.path.getsize(path):
            seen = before
        time.sleep(0.001)
    print(seen, time.time(), flush=True)
`

func (l *lab) workspaces() {
	l.needStockImage()
	dir := l.tree(10_000)
	run := []string{"run", "--workspace", dir, "true"}
	candidates := []candidate{
		l.candidate(ours, boxbuild, run...),
		l.candidate(dockerRun, l.docker, append(l.sameAsBoxbuild([]string{"run", "--workspace", dir}), "true")...),
		l.candidate("an empty repository", boxbuild, "run", "--workspace", l.tree(0), "true"),
	}
	targets := []target{times(0.8, dockerRun)}
	if l.before != "" {
		const earlier = "the earlier boxbuild"
		candidates, targets = append(candidates, l.candidate(earlier, l.before, run...)), append(targets, target{Peer: earlier, Plus: 0.01})
	}
	l.race(l.row("run true in 10,000 files", "s", targets...), candidates...)

	l.covering("10,000 files", dir)
	large := l.tree(500_000)
	l.race(l.row("run true in 500,000 files", "s"), l.candidate(ours, boxbuild, "run", "--workspace", large, "true"))
	l.covering("500,000 files", large)
}

// covering writes secrets in the first and the last folder of a tree, while a box runs on it.
func (l *lab) covering(size, dir string) {
	// boxbuild takes at most an eighth of the user's limit, whatever that is.
	limit := must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile("/proc/sys/fs/inotify/max_user_watches")))), 64))
	watches := l.row("inotify watches for "+size, "", under(limit/8))
	watches.try(func() {
		box := l.command(boxbuild, "run", "--workspace", dir, "python3", "-c", poller)
		paths, answers := must(box.StdinPipe()), bufio.NewReader(must(box.StdoutPipe()))
		check(box.Start())
		time.Sleep(5 * time.Second)
		process := fmt.Sprint("/proc/", box.Process.Pid)

		const idle = 20 * time.Second
		began := processorTime(process)
		time.Sleep(idle)
		l.row("a processor's share that watching "+size+" takes", "%").add(ours, 100*(processorTime(process)-began)/idle.Seconds())
		count := 0
		for _, file := range must(filepath.Glob(process + "/fdinfo/*")) {
			info, _ := os.ReadFile(file)
			count += strings.Count(string(info), "inotify wd:")
		}
		watches.add(ours, float64(count))

		folders := must(filepath.Glob(dir + "/p*/p*/p*"))
		for _, place := range [][2]string{{"at the top", dir}, {"in the last folder", folders[len(folders)-1]}} {
			bare, covered := l.row("a new secret "+place[0]+" of "+size+" is readable for", "s"), l.row("and the box runs again after", "s")
			for i := range 3 * l.rounds {
				file := fmt.Sprintf("%s/%d.env", place[1], i)
				must(fmt.Fprintln(paths, strings.TrimPrefix(file, dir+"/")))
				must(answers.ReadString('\n'))
				written := float64(time.Now().UnixMicro()) / 1e6
				write("KEY=1", file)
				var seen, found float64
				must(fmt.Fscanln(answers, &seen, &found))
				bare.add(ours, max(seen-written, 0))
				covered.add(ours, found-written)
				time.Sleep(time.Second)
			}
		}
		check(paths.Close())
		check(box.Wait())
	})
}

// processorTime is in seconds.
func processorTime(process string) float64 {
	const userTime, systemTime, ticks = 11, 12, 100
	_, rest, _ := strings.Cut(string(must(os.ReadFile(process+"/stat"))), ") ")
	fields := strings.Fields(rest)
	return (must(strconv.ParseFloat(fields[userTime], 64)) + must(strconv.ParseFloat(fields[systemTime], 64))) / ticks
}

// tree is a repository of empty files, ten to a folder, three folders deep. It has two
// secrets and a tracked env file, so that git's index must be read.
func (l *lab) tree(files int) string {
	dir := l.workspace()
	for i := range files {
		write("", dir, fmt.Sprintf("p%02d/p%02d/p%d/module%d.py", i/10_000, i/100%100, i/10%10, i%10))
	}
	write("URL=public", dir, "web/.env")
	output(l.in(dir, "sh", "-ec", `git() { command git -c safe.directory='*' "$@"; }
		git init --quiet; git add .; echo KEY=1 >.env; echo KEY=2 >web/.env.local; chown -R 1000:1000 .`))
	// Folders that changed a moment ago are listed anew at each run.
	time.Sleep(3 * time.Second)
	return dir
}

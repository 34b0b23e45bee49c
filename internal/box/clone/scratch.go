package clone

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A scratch is a temporary folder that is removed even if this process is killed. Unlike a folder from
// files.TempDir it is removed right away, but only after any detached command has finished.
type scratch struct {
	dir string
	// cleaner removes the folder once every process that has inherited inUse has ended.
	cleaner *exec.Cmd
	inUse   *os.File
	// sender is the script that filled the folder. No other may run on the clone until it has ended.
	sender sync.WaitGroup
	// answers has what [remember] keeps.
	answers sync.Map
}

// remember asks git only once in a preview or a quarantine about objects that are named by their ids, and so cannot change.
func remember[T any](s *session, question string, objects []string, ask func() T) T {
	if s.err != nil || s.repo.scratch == nil || slices.ContainsFunc(objects, func(name string) bool { return !objectID.MatchString(name) }) {
		return ask()
	}
	answers, key := &s.repo.scratch.answers, question+" "+strings.Join(objects, " ")
	if known, found := answers.Load(key); found {
		return known.(T)
	}
	answer := ask()
	if s.err == nil {
		answers.Store(key, answer)
	}
	return answer
}

// noFlush is git's setting for a pack that is written to a scratch. An apply copies what it needs from there, and flushes that.
const noFlush = "core.fsync=none"

// newScratch makes a folder whose path starts with prefix.
func newScratch(prefix string) (*scratch, error) {
	waiting, inUse, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = waiting.Close() }()
	t := &scratch{dir: prefix + rand.Text()[:12], inUse: inUse}
	t.cleaner = exec.Command(shell, "-c", `read -r _; command -p rm -rf -- "$1"`, "boxbuild-cleaner", t.dir)
	t.cleaner.Stdin, t.cleaner.SysProcAttr = waiting, &syscall.SysProcAttr{Setsid: true}
	if err := t.cleaner.Start(); err != nil {
		_ = inUse.Close()
		return nil, err
	}
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		t.remove()
		return nil, err
	}
	return t, nil
}

func tempPrefix() string { return filepath.Join(os.TempDir(), "boxbuild-clone-") }

func (t *scratch) path(name string) string { return filepath.Join(t.dir, name) }

// checkSpace distinguishes a full disk from git's other failures, whatever language git's messages are in.
func (t *scratch) checkSpace() error {
	return os.WriteFile(t.path("room"), make([]byte, 64<<10), 0o600)
}

func (t *scratch) remove() {
	_ = os.RemoveAll(t.dir)
	_ = t.cleaner.Process.Kill()
	_ = t.cleaner.Wait()
	_ = t.inUse.Close()
	t.sender.Wait()
}

// Preview returns the repository with a temporary store for new objects, so that
// reading a clone leaves nothing behind once done is called.
func (r *Repo) Preview(ctx context.Context) (preview *Repo, done func(), err error) {
	return r.withStore(ctx, false)
}

// Quarantine is Preview for an apply, which moves the objects that it needs into the repository.
func (r *Repo) Quarantine(ctx context.Context) (quarantine *Repo, done func(), err error) {
	return r.withStore(ctx, true)
}

func (r *Repo) withStore(ctx context.Context, inside bool) (*Repo, func(), error) {
	s := r.session(ctx)
	objects, prefix := s.path("objects"), tempPrefix()
	if s.err != nil {
		return nil, nil, s.err
	} else if inside {
		// 'git gc' removes a folder of this name that a power cut has left.
		prefix = filepath.Join(objects, "tmp_objdir-boxbuild-")
	}
	t, err := newScratch(prefix)
	if err != nil {
		return nil, nil, err
	}
	err = cmp.Or(os.MkdirAll(t.path("objects/pack"), 0o700), os.Mkdir(t.path("objects/info"), 0o700),
		os.WriteFile(t.path("objects/info/alternates"), []byte(objects+"\n"), 0o600))
	if err != nil {
		t.remove()
		return nil, nil, err
	}
	return &Repo{Dir: r.Dir, git: r.git, objects: objects, scratch: t}, t.remove, nil
}

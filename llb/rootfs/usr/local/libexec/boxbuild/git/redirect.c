// Preloaded into git, this gives it the box's own copy of a few files.
//
// A mount cannot do that: git saves a file by renaming a new one over it, and a
// mount point cannot be replaced. Nor can git be given another git folder,
// since HEAD, the refs and the index must stay the host's.
//
// Git is built for large files, hence the names that end in 64. Those that begin
// with __ are what a hardened build calls.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILES "/mnt/boxbuild/git/files"
#define PRIVATE "/var/tmp/.boxbuild-git"
#define RUN_HOOK "/usr/local/libexec/boxbuild/git/run-hook"

// A configuration is the host's until git first writes it. A hidden file always has a copy.
struct file {
	int is_config;
	char *path, *copy;
	const char *name;
	struct file *next;
};

static struct file *files;
static int in_git;

static const char *last_part(const char *path) {
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

// Hooks, editors and ssh inherit the library, and are left alone.
__attribute__((constructor)) static void read_files(void) {
	const char *program = program_invocation_short_name;
	in_git = !strcmp(program, "git") || !strncmp(program, "git-", 4);
	FILE *list = in_git ? fopen(FILES, "re") : NULL;
	if (!list)
		return;
	char kind[16], name[64], *path;
	while (fscanf(list, "%15s %63s %m[^\t\n]%*[^\n]", kind, name, &path) == 3) {
		struct file *f = malloc(sizeof *f);
		if (!f)
			break;
		*f = (struct file){!strcmp(kind, "config"), path, NULL, last_part(path), files};
		if (asprintf(&f->copy, PRIVATE "/%s", name) > 0)
			files = f;
	}
	fclose(list);
}

// Resolves the folder that holds path, and keeps the last part as it is.
static int locate(const char *path, char found[PATH_MAX]) {
	char given[PATH_MAX], folder[PATH_MAX];
	const char *name = last_part(path);
	return snprintf(given, PATH_MAX, "%.*s.", (int)(name - path), path) < PATH_MAX && realpath(given, folder) &&
	       snprintf(found, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static struct file *find(const char *path) {
	char found[PATH_MAX] = "";
	for (struct file *f = files; f; f = f->next) {
		if (strcmp(f->name, last_part(path)))
			continue;
		if (!*found && !locate(path, found))
			return NULL;
		if (!strcmp(f->path, found))
			return f;
	}
	return NULL;
}

static const char *redirect(const char *path) {
	int before = errno;
	struct file *f = find(path);
	if (f && (!f->is_config || !access(f->copy, F_OK)))
		path = f->copy;
	errno = before;
	return path;
}

// The copy appears whole, and never replaces one that another git has made.
static void copy_config(const struct file *f) {
	char draft[] = PRIVATE "/new-XXXXXX";
	int from = openat(AT_FDCWD, f->path, O_RDONLY), to = mkstemp(draft);
	ssize_t sent;
	while ((sent = sendfile(to, from, NULL, 1 << 20)) > 0) {
	}
	if (!close(to) && !sent)
		link(draft, f->copy);
	close(from);
	unlinkat(AT_FDCWD, draft, 0);
}

// Before git locks a file it asks whether that is a link, and then locks and
// replaces the link's target.
ssize_t readlink(const char *path, char *target, size_t size) {
	struct file *f = find(path);
	if (!f || !f->is_config)
		return readlinkat(AT_FDCWD, path, target, size);
	if (access(f->copy, F_OK))
		copy_config(f);
	size_t length = strnlen(f->copy, size);
	memcpy(target, f->copy, length);
	return length;
}

ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t room) {
	return readlink(path, target, size < room ? size : room);
}

static void fail_at_exit(int status, void *unused) {
	if (!status) {
		fflush(NULL);
		_exit(1);
	}
}

// A checkout that cannot write a file of the work tree still exits with 0, and the
// next commit would undo the change. To stop at once would leave it half done.
static int checked(int result, const char *path) {
	int cause = errno;
	if (result < 0 && in_git && (cause == EBUSY || cause == EROFS) && *path != '/' && !strstr(path, ".git/")) {
		fprintf(stderr, "boxbuild: %s is read-only in the box, so git left it as it was. If it now shows as changed, "
		                "do not commit that: run 'git restore' for it on the host\n", path);
		on_exit(fail_at_exit, NULL);
	}
	errno = cause;
	return result;
}

int open64(const char *path, int flags, ...) {
	va_list rest;
	va_start(rest, flags);
	mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	return checked(openat(AT_FDCWD, redirect(path), flags, mode), path);
}

int __open64_2(const char *path, int flags) { return openat(AT_FDCWD, redirect(path), flags); }

FILE *fopen64(const char *path, const char *mode) { return fopen(redirect(path), mode); }

int lstat64(const char *path, struct stat64 *st) { return fstatat64(AT_FDCWD, redirect(path), st, AT_SYMLINK_NOFOLLOW); }

int unlink(const char *path) { return checked(unlinkat(AT_FDCWD, redirect(path), 0), path); }

// These are the hooks of githooks(5) that a commit, a checkout or a push runs.
static int is_host_hook(const char *path) {
	static const char *const hooks[] = {
		"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit",
		"prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge",
		"pre-push", "pre-auto-gc", "post-rewrite", "post-index-change", "reference-transaction",
	};
	char found[PATH_MAX];
	for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++)
		if (!strcmp(hooks[i], last_part(path)))
			return locate(path, found) && (strstr(found, "/workspace/") == found || strstr(found, "/mnt/boxbuild/") == found);
	return 0;
}

int execve(const char *path, char *const args[], char *const env[]) {
	if (!in_git || !is_host_hook(path))
		return syscall(SYS_execve, path, args, env);
	size_t count = 0;
	while (args[count])
		count++;
	char *longer[count + 2];
	longer[0] = RUN_HOOK;
	memcpy(longer + 1, args, (count + 1) * sizeof *args);
	return syscall(SYS_execve, RUN_HOOK, longer, env);
}

// Has run_hook.py start the hooks, and tells it of the programs that they miss.
#include "git.h"
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define RUN_HOOK HELPERS "/run_hook.py"

// Repositories in the scratch folders are a test suite's, which expects plain git.
static int is_hook(const char *path) {
	char found[PATH_MAX];
	return is_among(last_part(path), " applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit"
	                                 " prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push"
	                                 " pre-receive update post-receive post-update reference-transaction push-to-checkout"
	                                 " pre-auto-gc post-rewrite post-index-change ") &&
	       locate(path, found) && strstr(found, "/tmp/") != found && strstr(found, "/var/tmp/") != found;
}

int execve(const char *path, char *const args[], char *const env[]) {
	if (!in_git || !is_hook(path))
		return syscall(SYS_execve, path, args, env);
	size_t count = 0;
	while (args[count])
		count++;
	char *longer[count + 2];
	longer[0] = RUN_HOOK;
	memcpy(longer + 1, args, (count + 1) * sizeof *args);
	return syscall(SYS_execve, RUN_HOOK, longer, env);
}

// Git ignores how most post- hooks end, so run_hook.py leaves a mark.
int hook_could_not_run(void) {
	char mark[64];
	snprintf(mark, sizeof mark, PRIVATE "/hook-failed-%d", getpid());
	return !unlinkat(AT_FDCWD, mark, 0);
}

static int is_discarded(int fd) {
	struct stat st;
	return !fstat(fd, &st) && S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3);
}

static int ends_with(const char *text, size_t size, const char *end) {
	return size >= strlen(end) && !memcmp(text + size - strlen(end), end, strlen(end));
}

// A hook may send the shell's complaint to a pipe, or nowhere. dash writes it in
// parts: where it arose, and then "NAME: not found". A call whose output is all
// discarded is a probe, as is the builtin 'hash'. missed.bash does the same for bash.
static void note_miss(const char *text, size_t size) {
	static const char complaint[] = ": not found";
	static int in_hash;
	const char *list = getenv("BOXBUILD_HOOK_MISSES");
	if (list && !in_hash && ends_with(text, size, complaint) && !(is_discarded(1) && is_discarded(2))) {
		int fd = openat(AT_FDCWD, list, O_WRONLY | O_APPEND | O_CLOEXEC);
		dprintf(fd, "%.*s\n", (int)(size - strlen(complaint)), text);
		close(fd);
	}
	in_hash = ends_with(text, size, " hash: ");
}

extern ssize_t __write(int fd, const void *data, size_t size);

ssize_t write(int fd, const void *data, size_t size) {
	if (fd == 2 && !in_git && is_among(last_part(program_invocation_name), " sh dash "))
		note_miss(data, size);
	return __write(fd, data, size);
}

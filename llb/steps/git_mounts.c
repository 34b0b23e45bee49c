// Keeps git from stopping halfway at a mount in the work tree: a hidden file, or
// one that the git guard keeps read-only. The kernel's own list says where they
// are, since the host adds some while the box runs.
#include "git.h"
#include <dirent.h>
#include <mntent.h>

#define CHECKED "BOXBUILD_GIT_CHECKED"
#define STASHING "BOXBUILD_GIT_STASHING"

// Each is a path after "r" for read-only, or "w".
static char **mounts;
static int count, skip_read_only;
// This is set for an 'add', which skips the covers that it is not given by name.
static char **add_args;

static int is_the_systems(const char *path) {
	char top[16];
	return sscanf(path, "/%15[^/]", top) != 1 || is_among(top, " dev etc proc run sbin sys tmp usr var ") ||
	       strstr(path, "/mnt/boxbuild/") == path;
}

// Reports whether one of them is read-only.
static int read_mounts(void) {
	int read_only = 0;
	char line[4 * PATH_MAX];
	struct mntent m;
	FILE *list = setmntent("/proc/self/mounts", "re");
	while (list && getmntent_r(list, &m, line, sizeof line)) {
		if (is_the_systems(m.mnt_dir) || strstr(m.mnt_dir, "/.git/"))
			continue;
		char mode = hasmntopt(&m, "ro") ? 'r' : 'w';
		read_only |= mode == 'r';
		if (!(mounts = reallocarray(mounts, count + 1, sizeof *mounts)) || asprintf(&mounts[count++], "%c%s", mode, m.mnt_dir) < 0)
			abort();
	}
	if (list)
		endmntent(list);
	return read_only;
}

// The script starts git again, unless it refuses. Aliases, pull and bisect start
// a git for each step, and so come here too.
void check_first(int argc, char **argv, int subcommand) {
	int done = getenv(CHECKED) != NULL;
	unsetenv(CHECKED);
	// A stash would take an untracked file that it can neither remove nor put back.
	if (subcommand_is(" stash ") || (getenv(STASHING) && subcommand_is(" add "))) {
		setenv(STASHING, "1", 1);
		skip_read_only = 1;
	} else if (subcommand_is(" add ")) {
		add_args = argv + subcommand;
	} else if (done || !subcommand_is(" am apply checkout cherry-pick clean merge mv pull read-tree rebase reset restore revert"
	                                  " rm sparse-checkout submodule--helper switch worktree ")) {
		return;
	}
	// These two can also meet a repository inside this one.
	if ((!read_mounts() && !subcommand_is(" clean mv ")) || done || subcommand_is(" add "))
		return;
	char position[16], **args = calloc(count + argc + 5, sizeof *args), **next = args;
	snprintf(position, sizeof position, "%d", subcommand);
	*next++ = HELPERS "/check.py";
	*next++ = realpath("/proc/self/exe", NULL) ?: "/usr/bin/git";
	*next++ = position;
	for (int i = 0; i < count; i++)
		*next++ = mounts[i];
	*next++ = "--";
	memcpy(next, argv, argc * sizeof *argv);
	execv(*args, args);
	perror("boxbuild: " HELPERS "/check.py");
	_exit(128);
}

static int is_read_only(DIR *dir, const char *name) {
	char path[PATH_MAX], found[PATH_MAX];
	for (int i = 0; i < count; i++) {
		if (*mounts[i] != 'r' || strcmp(last_part(mounts[i]), name))
			continue;
		snprintf(path, sizeof path, "/proc/self/fd/%d/%s", dirfd(dir), name);
		if (locate(path, found) && !strcmp(found, mounts[i] + 1))
			return 1;
	}
	return 0;
}

// The view has git ignore hidden files, but learns a moment late that a folder was renamed.
static int is_unnamed_cover(DIR *dir, const char *name) {
	struct stat st;
	for (char **arg = add_args; *arg; arg++)
		if (!strcmp(last_part(*arg), name))
			return 0;
	return !fstatat(dirfd(dir), name, &st, AT_SYMLINK_NOFOLLOW) && !st.st_size && st.st_mode == (S_IFREG | 0444);
}

// The box's platforms have 64 bits, where readdir is the same function.
struct dirent64 *readdir64(DIR *dir) {
	int before = errno;
	for (;;) {
		struct dirent *entry = readdir(dir);
		if (!entry || (!skip_read_only && !add_args))
			return (struct dirent64 *)entry;
		int skip = is_read_only(dir, entry->d_name) && (skip_read_only || is_unnamed_cover(dir, entry->d_name));
		errno = before;
		if (!skip)
			return (struct dirent64 *)entry;
	}
}

// For what the script did not foresee. A checkout that cannot write a file still
// exits with 0, and the next commit would undo the change.
int checked(int result, const char *path) {
	int cause = errno;
	if (result < 0 && in_git && (cause == EBUSY || cause == EROFS) && *path != '/' && !strstr(path, ".git/")) {
		fprintf(stderr, "boxbuild: %s is hidden or read-only in the box, so git left it as it was. If it now shows as "
		                "changed on the host, do not commit that: run 'git restore' for it there\n", path);
		fail_at_exit();
	}
	errno = cause;
	return result;
}

int unlink(const char *path) { return checked(unlinkat(AT_FDCWD, path, 0), path); }

// A private folder that 'git clean' has emptied is as good as gone.
int rmdir(const char *path) {
	int result = unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
	return result && errno == EBUSY && subcommand_is(" clean ") ? 0 : result;
}

// The folders above a guarded file are mounts, which no rename leaves or enters.
int rename(const char *from, const char *to) {
	int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
	if (!result || errno != EXDEV || !subcommand_is(" mv "))
		return result;
	result = run((char *[]){"/usr/bin/mv", "-fT", "--", (char *)from, (char *)to, NULL}) ? 0 : -1;
	errno = EXDEV;
	return result;
}

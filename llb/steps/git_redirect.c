// Gives git the box's own copy of a few files: a configuration that it can save,
// and for a hidden file that it tracks, what the index holds.
//
// A mount cannot do that: git saves a file by renaming a new one over it, and a
// mount point cannot be replaced. Nor can git be given another git folder,
// since HEAD, the refs and the index must stay the host's.
#include "git.h"
#include <pthread.h>
#include <stdarg.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#define FILES "/mnt/boxbuild/git/files"

// The host's file counts until there is a copy.
struct file {
	char *path, *copy;
	const char *name;
	// These are set for a hidden file.
	char *work_tree, *index;
	int fresh;
	struct file *next;
};

static struct file *files;

void read_view(void) {
	FILE *list = fopen(FILES, "re");
	if (!list)
		return;
	char *line = NULL;
	for (size_t size = 0; getline(&line, &size, list) > 0; line = NULL, size = 0) {
		char *field[5];
		for (int i = 0; i < 5; i++)
			field[i] = strsep(&line, "\t\n");
		struct file *f = malloc(sizeof *f);
		if (!f || !field[2])
			break;
		*f = (struct file){field[2], NULL, last_part(field[2]), field[3], field[4], 0, files};
		if ((f->index ? asprintf(&f->copy, PRIVATE "/hidden%s", f->path) : asprintf(&f->copy, PRIVATE "/%s", field[1])) > 0)
			files = f;
	}
	free(line);
	fclose(list);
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

// Brings the copies of a repository's hidden files up to its index. Git never
// looks at an ignored file, so most repositories never come here.
static void refresh(const struct file *hidden) {
	struct stat index = {0}, list = {0};
	char state[128], known[sizeof state] = "", stamp[PATH_MAX];
	stat(hidden->index, &index);
	stat(FILES, &list);
	snprintf(state, sizeof state, "%lx-%lx-%lx.%lx-%lx.%lx", index.st_ino, index.st_size, index.st_mtim.tv_sec,
	         index.st_mtim.tv_nsec, list.st_mtim.tv_sec, list.st_mtim.tv_nsec);
	snprintf(stamp, sizeof stamp, PRIVATE "/hidden%s", hidden->index);
	if (readlinkat(AT_FDCWD, stamp, known, sizeof known - 1) < 0 || strcmp(known, state))
		run((char *[]){HELPERS "/copy-hidden", hidden->work_tree, stamp, state, NULL});
	for (struct file *f = files; f; f = f->next)
		f->fresh |= f->index && !strcmp(f->index, hidden->index);
}

static const char *for_reading(const char *path) {
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int before = errno;
	struct file *f = find(path);
	if (f && f->index) {
		pthread_mutex_lock(&lock);
		if (!f->fresh)
			refresh(f);
		pthread_mutex_unlock(&lock);
	}
	if (f && !access(f->copy, F_OK))
		path = f->copy;
	errno = before;
	return path;
}

// The copy appears whole, and never replaces one that another git has made.
static void copy_config(const struct file *f) {
	char draft[] = PRIVATE "/new-XXXXXX";
	mkdir(PRIVATE, 0777);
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
	if (!f || f->index)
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

// A cover is known by its looks too, since it moves with a folder that is renamed.
static int is_cover(int fd) {
	struct stat st;
	struct statvfs fs;
	return !fstat(fd, &st) && !st.st_size && st.st_mode == (S_IFREG | 0444) && !fstatvfs(fd, &fs) && fs.f_flag & ST_RDONLY;
}

static int open_to_read(const char *path, int flags) {
	int fd = openat(AT_FDCWD, for_reading(path), flags);
	if (fd < 0 || *path == '/' || !subcommand_is(" add stage commit update-index ") ||
	    is_among(last_part(path), " .gitignore .gitattributes ") || !is_cover(fd))
		return fd;
	close(fd);
	fprintf(stderr, "boxbuild: %s is hidden in the box, and git would store it empty; add it on the host\n", path);
	errno = EACCES;
	return -1;
}

int open64(const char *path, int flags, ...) {
	va_list rest;
	va_start(rest, flags);
	mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	if ((flags & (O_ACCMODE | O_CREAT)) == O_RDONLY)
		return open_to_read(path, flags);
	return checked(openat(AT_FDCWD, path, flags, mode), path);
}

int __open64_2(const char *path, int flags) { return open64(path, flags, 0); }

FILE *fopen64(const char *path, const char *mode) { return fopen(strpbrk(mode, "wa+") ? path : for_reading(path), mode); }

int lstat64(const char *path, struct stat64 *st) { return fstatat64(AT_FDCWD, for_reading(path), st, AT_SYMLINK_NOFOLLOW); }

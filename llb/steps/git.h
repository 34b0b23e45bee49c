// The library that /usr/local/bin/git preloads into git. Hooks, editors and ssh
// inherit it, so each part first asks which program it is in.
//
// Git is built for large files, hence the names that end in 64. Those that begin
// with __ are what a hardened build calls.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HELPERS "/usr/local/libexec/boxbuild/git"
#define PRIVATE "/var/tmp/.boxbuild-git"

#pragma GCC visibility push(hidden)

extern int in_git;

// Takes a list with a space around each word.
int is_among(const char *word, const char *list);
int subcommand_is(const char *list);
const char *last_part(const char *path);
// Resolves the folder that holds path, and keeps the last part as it is.
int locate(const char *path, char found[PATH_MAX]);
// Waits for a program, and reports whether it succeeded.
int run(char *const args[]);
// Makes git exit with 1 where it would with 0.
void fail_at_exit(void);

void read_view(void);
void check_first(int argc, char **argv, int subcommand);
// Returns the result of a write to path, and notes one that a mount has stopped.
int checked(int result, const char *path);
int hook_could_not_run(void);

#pragma GCC visibility pop

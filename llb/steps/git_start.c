// How the library starts and ends, and what its parts share.
#include "git.h"
#include <spawn.h>
#include <sys/wait.h>

int in_git;
static const char *subcommand = "";
static int failed;

int is_among(const char *word, const char *list) {
	char spaced[64];
	return snprintf(spaced, sizeof spaced, " %s ", word) < (int)sizeof spaced && strstr(list, spaced);
}

int subcommand_is(const char *list) { return is_among(subcommand, list); }

const char *last_part(const char *path) {
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

int locate(const char *path, char found[PATH_MAX]) {
	char given[PATH_MAX], folder[PATH_MAX];
	const char *name = last_part(path);
	return snprintf(given, PATH_MAX, "%.*s.", (int)(name - path), path) < PATH_MAX && realpath(given, folder) &&
	       snprintf(found, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

int run(char *const args[]) {
	pid_t pid;
	int status = 1;
	if (!posix_spawn(&pid, args[0], NULL, NULL, args, environ))
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return !status;
}

void fail_at_exit(void) { failed = 1; }

// This is the first handler, so it runs after git's own have removed its locks.
static void end(int status, void *unused) {
	if ((hook_could_not_run() || failed) && !status) {
		fflush(NULL);
		_exit(1);
	}
}

__attribute__((constructor)) static void start(int argc, char **argv) {
	const char *program = program_invocation_short_name;
	in_git = !strcmp(program, "git") || !strncmp(program, "git-", 4);
	if (!in_git)
		return;
	int at = 1;
	while (at < argc && *argv[at] == '-')
		at += is_among(argv[at], " -C -c --git-dir --work-tree --namespace --config-env --attr-source ") ? 2 : 1;
	if (at < argc && !program[3]) {
		subcommand = strdup(argv[at]) ?: "";
		check_first(argc, argv, at);
	}
	read_view();
	on_exit(end, NULL);
}

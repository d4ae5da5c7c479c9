// SPDX-License-Identifier: MIT
/* pmuv, the tenant's tool. */
#include "guest-agent/cli/cli.h"

static const struct cli_command *const commands[] = {
	&stat_command, &top_command, &usage_command, &export_command, &list_command, &info_command,
};

static void main_help(FILE *out)
{
	fputs("Usage: pmuv COMMAND [OPTIONS]\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-7s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'pmuv COMMAND --help' has options and examples.\n", out);
}

static int main_run(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(name, commands[i]->name)) {
			argv[1] = "pmuv"; /* getopt puts it before its complaints */
			return commands[i]->run(argc - 1, argv + 1);
		}
	}
	if (!strcmp(name, "--version")) {
		puts("pmuv " PMUV_VERSION);
		return EXIT_SUCCESS;
	}
	if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
		main_help(stdout);
		return EXIT_SUCCESS;
	}
	if (*name)
		cli_warn("there is no command '%s'", name);
	main_help(stderr);
	return CLI_EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status = main_run(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		cli_die("cannot write the output: %s", strerror(errno));
	return status;
}

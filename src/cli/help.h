/* `--help`, from the commands' own tables. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_write_overview(FILE *stream);
void help_write_command(const struct command *command, FILE *stream);

/* Runs its argument in SQLite: a large, optimised and deterministic program. */
#include <sqlite3.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    sqlite3 *database = NULL;
    return argc != 2 || sqlite3_open(":memory:", &database) ||
           sqlite3_exec(database, argv[1], NULL, NULL, NULL) || sqlite3_close(database);
}

/* Serves one client on loopback. Every request makes garbage, some replace an entry of a cache that
 * is full, and one in eight leaks. Each reply is the number of bytes leaked so far. */
#include "heap/own_books.h"

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

enum { CACHED = 64, ENTRY_SIZE = 2000, SESSION_SIZE = 4000, BATCH = 64, GARBAGE = 20 };

static struct block cache[CACHED];
static long leaked;

SITE void parse_request(void)
{
    for (int i = 0; i < GARBAGE; i++)
        give(TAKE(100 + 300 * i));
}

SITE void fill_cache(long key)
{
    if (cache[key % CACHED].address)
        give(cache[key % CACHED]);
    cache[key % CACHED] = TAKE(ENTRY_SIZE);
}

SITE void open_session(long request)
{
    const struct block session = TAKE(SESSION_SIZE); /* line: leak */
    if (request % 8)
        give(session);
    else
        leaked += SESSION_SIZE;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        return 1;
    for (long key = 0; key < CACHED; key++)
        fill_cache(key);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    const int client = accept(listener, NULL, NULL);
    char byte;
    for (long request = 0; read(client, &byte, 1) == 1;) {
        for (int i = 0; i < BATCH; i++, request++) {
            parse_request();
            fill_cache(request);
            open_session(request);
        }
        char reply[32];
        if (write(client, reply, (size_t)sprintf(reply, "%ld\n", leaked)) < 0)
            return 1;
    }
    return 0;
}

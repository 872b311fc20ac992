#pragma once

/* The Debian package that installed `path`, for the caller to free; NULL if none is found soon. */
char *package_owning(const char *path);

#pragma once

/* A C++ or Rust name as its source spells it, else a copy of `name`. The caller frees it. */
char *demangle(const char *name);

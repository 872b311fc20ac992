/* An image's separate debug files. They are sought on first use, by build id and by debug link,
 * in the target's root and in profkit's; one of another build is never used. */
#pragma once

#include "image/image.h"

#include <elfutils/libdw.h>

/* The build id of a debug file that would tell more about the image, or NULL: first the image's
 * own, then that of the file which dwz made it share with others. */
const char *image_wanted_debug_file(struct image *image);
/* Uses the file behind `fd`, which stays the caller's, if it is the one wanted. */
bool image_offer_debug_file(struct image *image, int fd);

/* The path of a debug file that was found but is damaged or of another build, or NULL. */
const char *image_rejected_debug_file(struct image *image);
/* Whether the image's own section table is missing or unreadable. */
bool image_is_damaged(const struct image *image);

/* Whether the image or its debug file has a section such as ".debug_frame". This is cheap. */
bool image_has_debug_section(struct image *image, const char *name);
/* NULL if the image has no debug information. This is dear: libdw inflates every section. */
Dwarf *image_dwarf(struct image *image);

/* The field numbers of pprof's messages, and the comments that carry the rest of the model. */
#pragma once

#include "profile/profile.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DROP_FRAMES,
    PROFILE_KEEP_FRAMES,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_TYPE,
    PROFILE_LAST_FIELD = PROFILE_DEFAULT_TYPE,
    PROFILE_TIMELINE = 20587,      /* profkit's own; see timeline_records.h */
    PROFILE_LATENCY,               /* likewise; see latency_records.h */
    PROFILE_CALL_TIMELINE = 20590, /* likewise; see timeline_records.h */
    PROFILE_HEAP = 20591,          /* likewise; see heap_records.h */
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_FIELD_KEY = 1, LABEL_FIELD_TEXT, LABEL_FIELD_NUMBER, LABEL_FIELD_UNIT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };

/* pprof does not display a comment that starts with '#'. Numbers in these are hexadecimal. */
#define COMMENT_FORMAT "profkit.format="
#define COMMENT_PRIVATE "#profkit."
/* The checksum below. Another tool that rewrites the file keeps comments but changes ids. */
#define COMMENT_RECORDS "#profkit.records="
/* KIND BIAS TEXT_START TEXT_SIZE MODIFIED CONTENT_HASH; one comment a mapping, after its ID. */
#define COMMENT_MAPPING "#profkit.mapping="
/* MAPPING START for every function, in order. */
#define COMMENT_FUNCTIONS "#profkit.functions="
/* INDEX, then the bytes of a string that had to be escaped to be valid UTF-8. */
#define COMMENT_RAW "#profkit.raw="

/* Adds a mapping's path or a function's name to the checksum, which starts at 0. */
uint32_t pprof_checksum(uint32_t checksum, const char *name);

#include "profile/epoch_keys.h"
#include "profile/events.h"
#include "report/dcpi/dcpi.h"
#include "store/epoch_files.h"
#include "store/epoch_range.h"
#include "store/load.h"
#include "store/summary_sum.h"
#include "store/writer.h"
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <time.h>
#include <unistd.h>

enum { IMAGES = 4, PROCEDURES = 6, PROCESSES = 3, EPOCHS = 5, MAY_19 = 1779211440 };

static const char *const PROCESS_NAMES[] = {"a", "b", "c"};

struct truth {
    char database[32];
    int64_t samples[IMAGES][PROCEDURES][PROCESSES];
};

static void add_sample(struct profile *profile, struct truth *truth, uint64_t *seed)
{
    const uint32_t image = (uint32_t)random_below(seed, IMAGES);
    const uint64_t procedure = random_below(seed, PROCEDURES);
    const uint64_t process = random_below(seed, PROCESSES);
    const char name[] = {(char)('p' + procedure), '\0'};
    const struct profile_function function = {name, name,      "",
                                              0,    image + 1, 0x100 * (procedure + 1)};
    const uint32_t location = profile_add_location(profile, image + 1,
                                                   profile->mappings.items[image + 1].bias +
                                                       function.start + random_below(seed, 8));
    profile_set_lines(profile, location,
                      &(struct profile_line){profile_intern_function(profile, &function), 0}, 1);
    const struct profile_label labels[] = {{LABEL_PROCESS, PROCESS_NAMES[process]},
                                           {LABEL_RUN, random_below(seed, 2) ? "x" : "y"}};
    int64_t *const values =
        profile_intern_sample(profile, profile_intern_stack(profile, 0, location),
                              profile_intern_labels(profile, labels, 2));
    const int64_t count = 1 + (int64_t)random_below(seed, 1000);
    values[0] += count;
    values[1] += count * 63488;
    truth->samples[image][procedure][process] += count;
}

/* The event had a counter for a quarter of the time; images load somewhere new each time. */
static struct profile *random_epoch(struct truth *truth, uint64_t *seed)
{
    struct profile *const profile = profile_create();
    profile->duration_ns = 1000000000;
    profile_add_value_type(profile, "cycles" VALUE_SAMPLES_SUFFIX, "count");
    profile_add_value_type(profile, "cycles", "count");
    profile_set_property(profile, PROPERTY_DATABASE_VERSION, "%d", DATABASE_VERSION);
    profile_set_property(profile, PROPERTY_ENABLED_PREFIX "cycles", "400");
    profile_set_property(profile, PROPERTY_COUNTED_PREFIX "cycles", "100");
    profile_set_property(profile, PROPERTY_LOST_PREFIX "somehow", "7");
    for (unsigned i = 0; i < IMAGES; i++) {
        const char id[] = {(char)('0' + i), '\0'};
        const uint64_t bias = random_below(seed, 1000) << 12;
        profile_add_mapping(
            profile,
            &(struct profile_mapping){
                .path = id, .build_id = id, .start = bias, .limit = bias + 0x1000, .bias = bias});
    }
    for (size_t i = 0; i < 100; i++)
        add_sample(profile, truth, seed);
    return profile;
}

static int make_database(void **state)
{
    struct truth *const truth = *state = memory_zeroed(1, sizeof *truth);
    assert_non_null(mkdtemp(strcpy(truth->database, "/tmp/profkit-store-XXXXXX")));
    struct writer *writer = NULL;
    assert_no_error(
        writer_create(&(struct writer_options){truth->database, 0600, INT64_MAX}, &writer));
    struct epoch epoch = {0};
    for (uint64_t i = 0, seed = 1; i < EPOCHS; i++) {
        AUTO_PROFILE struct profile *profile = random_epoch(truth, &seed);
        epoch = epoch_next(truth->database, &epoch, MAY_19);
        struct batch batch = {epoch, .closes_epoch = i % 2};
        epoch_files_encode(profile, profile->value_types.count, NULL, 0, &batch);
        assert_int_equal(batch.files.count, IMAGES * 2);
        writer_submit(writer, &batch);
    }
    assert_string_equal(epoch.name, "202605191724-004");
    assert_no_error(writer_settle(writer));
    writer_destroy(writer);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_database(void **state)
{
    AUTO_FREE struct truth *truth = *state;
    return nftw(truth->database, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void check_selection(const struct truth *truth, enum store_detail detail, size_t process)
{
    const struct store_selection selection = {
        .process = PROCESS_NAMES[process], .detail = detail, .labels = (enum store_labels)process};
    AUTO_PROFILE struct profile *profile = NULL;
    assert_no_error(store_load(truth->database, &selection, &profile));
    int64_t sums[IMAGES][PROCEDURES] = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_location *const leaf = profile_leaf(profile, i);
        const size_t procedure = (size_t)(profile_procedure(profile, leaf)->name[0] - 'p');
        assert_int_equal(profile_file_address(profile, leaf) / 0x100, procedure + 1);
        sums[profile->mappings.items[leaf->mapping].path[0] - '0'][procedure] +=
            profile_sample_values(profile, i)[0];
    }
    for (size_t i = 0; i < IMAGES * PROCEDURES; i++)
        assert_int_equal(sums[i / PROCEDURES][i % PROCEDURES],
                         truth->samples[i / PROCEDURES][i % PROCEDURES][process]);
    assert_int_equal(profile->duration_ns, EPOCHS * INT64_C(1000000000));
    assert_int_equal(profile_property_number(profile, PROPERTY_LOST_PREFIX "somehow"), EPOCHS * 7);
}

TEST(files_and_summaries_give_what_was_written)
{
    for (size_t process = 0; process < PROCESSES; process++) {
        check_selection(*state, STORE_STACKS, process);
        check_selection(*state, STORE_PROCEDURES, process);
    }
}

TEST(a_run_comes_from_the_database_where_memory_has_let_it_go)
{
    struct truth *const truth = *state;
    struct run_log log = {.most_bytes = 1};
    struct epoch epoch = {0};
    int64_t samples = 0;
    for (uint64_t i = 0, seed = 1; i <= EPOCHS; i++) {
        AUTO_PROFILE struct profile *profile = random_epoch(truth, &seed);
        epoch = epoch_next("/nonexistent", &epoch, MAY_19);
        run_log_add(&log, &epoch, profile, profile->value_types.count);
        samples += profile_total(profile, 0);
    }
    assert_int_equal(log.first_held, EPOCHS);
    AUTO_PROFILE struct profile *run = store_load_run(truth->database, &log);
    assert_int_equal(profile_total(run, 0), samples);
    assert_int_equal(run->duration_ns, (EPOCHS + 1) * INT64_C(1000000000));
    run_log_deinit(&log);
}

TEST(a_shared_counter_shows_in_the_event_line)
{
    AUTO_PROFILE struct profile *profile = NULL;
    assert_no_error(
        store_load(((struct truth *)*state)->database, &(struct store_selection){0}, &profile));
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    report_image_counts(profile, &(bool){true}, stream);
    fclose(stream);
    assert_non_null(strstr(text, " cycles:63488:2500\n"));
}

static bool sums_up(const struct summary *summary)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    const struct selection_matcher everything = {&(struct store_selection){0}};
    struct summary_sum sum = {profile, profile_merger_create(profile), &everything};
    struct error *const error = summary_sum_add(&sum, summary, "epoch", "host");
    const bool is_accepted = !error;
    vector_for_each (value, &profile->values)
        assert_true(*value >= 0);
    error_destroy(error);
    profile_merger_destroy(sum.merger);
    summary_sum_deinit(&sum);
    return is_accepted;
}

TEST(a_garbled_summary_is_harmless)
{
    AUTO_FREE char *host = database_host_name();
    AUTO_FREE char *path =
        string_format("%s/202605191724-001/%s", ((struct truth *)*state)->database, host);
    const int directory = directory_open(AT_FDCWD, path);
    AUTO_LISTING struct directory_listing files = {0};
    CLEANUP(summary_deinit) struct summary summary = {0};
    assert_true(summary_list_files(directory, &files) && summary_read(directory, &files, &summary));
    close(directory);
    assert_true(sums_up(&summary));
    size_t refused = 0;
    for (uint64_t i = 0, seed = 2; i < 3000; i++) {
        const size_t size = summary.blocks.left;
        AUTO_FREE uint8_t *bytes = memory_copy(summary.blocks.at, size);
        for (uint64_t changes = 1 + random_below(&seed, 4); changes; changes--)
            bytes[random_below(&seed, size)] = (uint8_t)(i % 2 ? 0xff : random_next(&seed));
        refused += !sums_up(&(struct summary){.blocks = cursor_over(bytes, size)});
    }
    assert_in_range(refused, 300, 2999);
}

TEST(only_its_own_file_names_are_owned)
{
    for (uint64_t i = 0, seed = 3; i < 2000; i++) {
        char text[2][300] = {0};
        for (size_t j = 0, length = random_below(&seed, 299); j < length; j++)
            text[j % 2][j / 2] = (char)random_next(&seed);
        AUTO_FREE char *name =
            database_file_name(&(struct profile_mapping){0, text[0], "", ""}, text[1]);
        assert_true(database_owns_file(name) && strlen(name) < 200);
        assert_false(strchr(name, '/') || strchr(".-", name[0]));
        name[0] ^= 1;
        assert_false(database_owns_file(name));
    }
    assert_false(database_owns_file(".writing-notes") || database_owns_file("a.pb.gz"));
}

static int holds(const char *text, const char *name)
{
    struct epoch epoch;
    struct epoch_range range;
    assert_true(epoch_parse(name, &epoch));
    struct error *const error =
        epoch_range_parse(text, &(struct epoch_context){NULL, epoch, MAY_19}, &range);
    const int result = error ? -1 : epoch_range_holds(&range, &epoch);
    error_destroy(error);
    return result;
}

TEST(ranges_of_epochs)
{
    static const struct {
        const char *text, *name;
        int holds;
    } cases[] = {
        {"2026-05-19T19:24", "202605191724-002", 1},
        {"2026-05-19 19:24:59", "202605191724", 1},
        {"2026-05-19T17:24Z", "202605191724", 1},
        {"2026-05-19T12:24-05:00", "202605191724", 1},
        {"2026-01-19T18:24", "202601191724", 1},
        {"2026-05-19", "202605192159", 1},
        {"2026-05-19", "202605192200", 0},
        {"1.5h..1h", "202605191554", 1},
        {"1.5h..1h", "202605191553", 0},
        {"202605191724", "202605191724-001", 0},
        {"..202605191724-999", "202605191724-1000", 0},
        {"2026-05-19T25:00", "202605191724", -1},
        {"202613191724", "202605191724", -1},
        {"26-05-19", "202605191724", -1},
        {"202605191724/", "202605191724", 1},
        {" 202605191724//\r\n", "202605191724", 1},
        {"202605191700/..202605191724/", "202605191724", 1},
        {"202605191700/..202605191724/", "202605191725", 0},
        {"202605191700/..", "202605191725", 1},
        {"LATEST", "202605191724", 1},
        {"All", "202605191724", 1},
        {"1D .. Now", "202605191700", 1},
        {"today", "202605182200", 1},
        {"Today", "202605182159", 0},
        {"yesterday", "202605182159", 1},
        {"yesterday", "202605182200", 0},
        {"yesterday", "202605172159", 0},
        {"yesterday..today", "202605192159", 1},
        {"90min", "202605191554", 1},
        {"2 days ago", "202605171724", 1},
        {"2days", "202605171723", 0},
        {"3M", "202605191724", -1},
        {"3ms", "202605191724", -1},
        {"/", "202605191724", -1},
        {" ", "202605191724", -1},
        {"3", "202605191724", -1},
        {"", "202605191724", -1},
    };
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (holds(cases[i].text, cases[i].name) != cases[i].holds)
            fail_msg("'%s' and %s", cases[i].text, cases[i].name);
}

TEST(a_name_and_its_time_select_the_same_epoch)
{
    for (uint64_t i = 0, seed = 4; i < 2000; i++) {
        const time_t start = (time_t)random_below(&seed, UINT32_MAX);
        char text[32];
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime(&start));
        for (int minutes = 0; minutes < 2; minutes++) {
            const struct epoch epoch = epoch_next("/nonexistent", NULL, start + 60 * minutes);
            assert_int_equal(holds(text, epoch.name), !minutes);
            assert_int_equal(holds(epoch.name, epoch.name), 1);
        }
    }
}

#define WITH_DATABASE(test) cmocka_unit_test_setup_teardown(test, make_database, remove_database)

RUN_TESTS(WITH_DATABASE(files_and_summaries_give_what_was_written),
          WITH_DATABASE(a_run_comes_from_the_database_where_memory_has_let_it_go),
          WITH_DATABASE(a_shared_counter_shows_in_the_event_line),
          WITH_DATABASE(a_garbled_summary_is_harmless),
          cmocka_unit_test(only_its_own_file_names_are_owned), cmocka_unit_test(ranges_of_epochs),
          cmocka_unit_test(a_name_and_its_time_select_the_same_epoch))

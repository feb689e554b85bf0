/* Replays the inputs that once broke a parser. Each is named TARGET-WHAT. */
#include "unit.h"

#include "../fuzz/targets.h"
#include "base/files.h"

#include <fcntl.h>

UNIT_TEST(what_the_fuzzer_found_does_no_harm)
{
    AUTO_DIR DIR *folder = opendir("tests/fuzz/found");
    int replayed = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[16];
        AUTO_TEXT struct text bytes = {0};
        AUTO_CLOSE int fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (entry->d_name[0] == '.')
            continue;
        snprintf(target, sizeof target, "%.*s", (int)strcspn(entry->d_name, "-"), entry->d_name);
        assert_int_equal(read_all(fd, &bytes, MIB), 0);
        assert_true(fuzz(target, text_string(&bytes), bytes.length));
        replayed++;
    }
    assert_true(replayed > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_the_fuzzer_found_does_no_harm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

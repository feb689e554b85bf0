#include "tool/values.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "state/state.h"

#include <regex.h>
#include <string.h>

static bool parse_number(const struct value_kind *kind, const char *text, void *field)
{
    return parse_int(text, 0, kind->most, field);
}

static bool parse_flag(const struct value_kind *kind, const char *text, void *field)
{
    (void)kind;
    *(bool *)field = same_string(text, "true") || same_string(text, "1");
    return true;
}

static bool parse_choice(const struct value_kind *kind, const char *text, void *field)
{
    for (int32_t i = 0; i < (int32_t)COUNT_OF(kind->choices); i++) {
        if (kind->choices[i] && same_string(kind->choices[i], text)) {
            *(int32_t *)field = i;
            return true;
        }
    }
    return kind->most && parse_number(kind, text, field);
}

static bool parse_bytes(const struct value_kind *kind, const char *text, void *field)
{
    int64_t bytes = 0;
    if (!same_string(text, "0") && (parse_size(text, &bytes, NULL) < 0 || bytes > LARGEST_SIZE))
        return false;
    if (bytes == 0 && kind == &value_positive_size)
        return false;
    *(int64_t *)field = bytes;
    return true;
}

static bool parse_time(const struct value_kind *kind, const char *text, void *field)
{
    (void)kind;
    return parse_duration(text, field, NULL) == 0;
}

/* Takes a number from the front of `*text`, with the separator after it. */
static int32_t take_number(const char **text, int base)
{
    char *end;
    long number = strtol(*text, &end, base);
    *text = end + (*end != '\0');
    return (int32_t)number;
}

static bool parse_capability(const struct value_kind *kind, const char *text, void *field)
{
    (void)kind;
    int32_t major = take_number(&text, 10);
    *(int32_t *)field = CAPABILITY(major, take_number(&text, 10));
    return true;
}

static bool parse_pci(const struct value_kind *kind, const char *text, void *field)
{
    (void)kind;
    struct pci_address *address = field;
    address->domain = (uint32_t)take_number(&text, 16);
    address->bus = (uint32_t)take_number(&text, 16);
    address->device = (uint32_t)take_number(&text, 16);
    return true;
}

int32_t version_number(const char *version)
{
    if (!*version)
        return INT32_MAX;
    int32_t branch = take_number(&version, 10), release = take_number(&version, 10);
    return VERSION(branch, release, take_number(&version, 10));
}

#define HEX "[0-9a-f]"
#define UUID HEX "{8}(-" HEX "{4}){3}-" HEX "{12}"
#define FUNCTION "(nvml|cu)[A-Za-z0-9_]+"
#define LIST_OF(item) "^(" item "(," item ")*)?$"
#define TEXT(description, regex)                                                                   \
    {                                                                                              \
        description, .is_text = true, .pattern = (regex)                                           \
    }

const struct value_kind value_number = {"a whole number", parse_number, .most = INT32_MAX};
const struct value_kind value_percent = {"0 to 100", parse_number, .most = 100};
const struct value_kind value_minor = {"0 to 247", parse_number, .most = 247};
const struct value_kind value_socket = {"0 to 31", parse_number, .most = MAX_GPUS - 1};
const struct value_kind value_flag = {"true or false", parse_flag, .pattern = "^(true|false|1|0)$"};
const struct value_kind value_size = {"bytes, or a size like 10G", .parse = parse_bytes};
const struct value_kind value_positive_size = {"a size like 300M", .parse = parse_bytes};
const struct value_kind value_duration = {"a duration like 0.5s", .parse = parse_time};
const struct value_kind value_health = {
    "ok, lost, reset-required or no-permission", parse_choice,
    .choices = {"ok", "lost", "reset-required", "no-permission"}};
const struct value_kind value_compute_mode = {
    "default, exclusive or prohibited", parse_choice,
    .choices = {"default", [MODE_PROHIBITED] = "prohibited", [MODE_EXCLUSIVE] = "exclusive"}};
const struct value_kind value_fabric = {"none, not-started, in-progress or done", parse_choice,
                                        .most = FABRIC_DONE,
                                        .choices = {"none", "not-started", "in-progress", "done"}};
const struct value_kind value_process_type = {"compute, graphics or mps", parse_choice,
                                              .choices = {"compute", "graphics", "mps"}};
const struct value_kind value_capability = {"like \"8.0\"", parse_capability,
                                            .pattern = "^[0-9]{1,2}(\\.[0-9]{1,2})?$"};
const struct value_kind value_pci = {"like \"0000:07:00.0\"", parse_pci,
                                     .pattern =
                                         "^[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\\.0$"};
const struct value_kind value_text = TEXT("a string with no control codes", "^[^[:cntrl:]]*$");
const struct value_kind value_version =
    TEXT("like \"580.95.05\"", "^[0-9]{1,3}(\\.[0-9]{1,3}){0,2}$");
const struct value_kind value_uuid =
    TEXT("GPU- or MIG- and a whole UUID in lower case", "^(GPU|MIG)-" UUID "$");
const struct value_kind value_profile = TEXT("like \"1g.5gb\"", "^([0-9]c\\.)?[0-9]g\\.[0-9]+gb");
const struct value_kind value_functions =
    TEXT("a list like \"nvmlInit_v2,cuInit\"", LIST_OF(FUNCTION));
const struct value_kind value_refusals =
    TEXT("a list like \"nvmlDeviceGetName:3,cuInit:999\"", LIST_OF(FUNCTION ":[1-9][0-9]{0,3}"));
const struct value_kind value_cpus = TEXT("like \"0-31,64-95\"", LIST_OF("[0-9]+(-[0-9]+)?"));

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* The value as --set would spell it. A list of strings is joined with commas. */
static bool spell(const struct value_kind *kind, json_t *value, struct text *text)
{
    if (json_is_string(value))
        text_add(text, json_string_value(value));
    else if (json_is_boolean(value) && !kind->is_text)
        text_add(text, json_is_true(value) ? "true" : "false");
    else if (json_is_number(value) && !kind->is_text)
        text_printf(text, "%.15g", json_number_value(value));
    else if (!json_is_array(value) || (kind != &value_functions && kind != &value_refusals))
        return false;
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!json_is_string(json_array_get(value, i)))
            return false;
        text_separate(text, ",");
        text_add(text, json_string_value(json_array_get(value, i)));
    }
    return !text->failed;
}

bool value_read(const struct value_kind *kind, json_t *value, void *field, size_t size)
{
    if (kind->parse == parse_bytes && json_is_number(value)) {
        double bytes = json_number_value(value); /* exact in this range, and jq may write 1e+17 */
        if (bytes < (kind == &value_positive_size) || bytes > (double)LARGEST_SIZE)
            return false;
        *(int64_t *)field = (int64_t)bytes;
        return true;
    }
    AUTO_TEXT struct text text = {0};
    if (!spell(kind, value, &text) ||
        (kind->pattern && !matches(kind->pattern, text_string(&text))))
        return false;
    if (!kind->is_text)
        return kind->parse(kind, text_string(&text), field);
    if (text.length < size)
        copy_string(field, size, text_string(&text));
    return text.length < size;
}

#include "machine/slurm_conf.h"

#include "base/lines.h"
#include "base/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define LARGEST_FILE (16 * MIB)
#define LARGEST_EXPANSION (4 * MIB)
enum { DEEPEST_INCLUDE = 8, MOST_WORDS = 64, LONGEST_NAME = 256, MOST_RANGES = 4 };

struct conf_line {
    const char *keys[MOST_WORDS], *values[MOST_WORDS];
    int count;
    size_t number;
};

typedef int (*line_reader)(const struct conf_line *line, void *context, struct error *err);

char *slurm_conf_path(char path[PATH_MAX], const char *name)
{
    const char *conf = getenv("SLURM_CONF");
    if (!conf)
        conf = access("/etc/slurm/slurm.conf", F_OK) == 0 ? "/etc/slurm/" : "/run/slurm/conf/";
    else if (same_string(name, "slurm.conf"))
        name = base_name(conf);
    snprintf(path, PATH_MAX, "%.*s%s", (int)(base_name(conf) - conf), conf, name);
    return path;
}

static bool expand_name(const char *name, int ranges_left, struct text *names)
{
    const char *open = strchr(name, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open) {
        text_add_bytes(names, name, strlen(name) + 1);
        return names->length < LARGEST_EXPANSION && !names->failed;
    }
    for (const char *at = open; close && ranges_left && at < close;) {
        char *end;
        int width = (int)strspn(++at, "0123456789");
        long first = strtol(at, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (!width || width > 9 || last < first || last > INT_MAX || (*end != ',' && end != close))
            return false;
        for (long number = first; number <= last; number++) {
            char next[LONGEST_NAME];
            snprintf(next, sizeof next, "%.*s%0*ld%s", (int)(open - name), name, width, number,
                     close + 1);
            if (!expand_name(next, ranges_left - 1, names))
                return false;
        }
        at = end;
    }
    return close && ranges_left;
}

bool hostlist_expand(const char *list, struct text *names)
{
    while (*list) {
        char name[LONGEST_NAME];
        size_t length = 0;
        for (bool inside = false; list[length] && (inside || list[length] != ','); length++)
            inside = list[length] == '[' || (inside && list[length] != ']');
        if (length >= sizeof name)
            return false;
        copy_string(name, length + 1, list);
        if (length && !expand_name(name, MOST_RANGES, names))
            return false;
        list += length + (list[length] == ',');
    }
    return true;
}

static const char *value_of(const struct conf_line *line, const char *key)
{
    for (int i = 0; i < line->count; i++)
        if (strcasecmp(line->keys[i], key) == 0)
            return line->values[i];
    return NULL;
}

static bool is_for(const struct conf_line *line, const char *node)
{
    AUTO_TEXT struct text names = {0};
    const char *list = value_of(line, "NodeName");
    if (list)
        hostlist_expand(list, &names);
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
        if (same_string(names.data + at, node))
            return true;
    return !list;
}

static void split_words(char *text, struct conf_line *line)
{
    line->count = 0;
    while (*(text += strspn(text, " \t")) && line->count < MOST_WORDS) {
        char *key_end = text + strcspn(text, "= \t"), *value = key_end + strspn(key_end, " \t");
        value += *value == '=';
        value += strspn(value, " \t");
        bool quoted = *value == '"';
        value += quoted;
        char *end = value + strcspn(value, quoted ? "\"" : " \t");
        line->keys[line->count] = text;
        line->values[line->count++] = value;
        text = end + (*end != '\0');
        *key_end = *end = '\0';
    }
}

/* Blanks out comments, and joins a line that ends in a backslash with the next. */
static char *next_line(char **rest, size_t *number)
{
    char *line = *rest;
    for (char *part = line; part; part = *rest) {
        char *end = part + strcspn(part, "\n"), *last = part + strcspn(part, "#\n");
        *rest = *end ? end + 1 : NULL;
        ++*number;
        memset(last, ' ', (size_t)(end - last));
        while (last > part && strchr(" \t", last[-1]))
            last--;
        if (last == part || last[-1] != '\\' || !*rest) {
            *end = '\0';
            break;
        }
        last[-1] = *end = ' ';
    }
    return line;
}

static int read_conf(const char *path, int depth, line_reader read_line, void *context,
                     struct error *err)
{
    AUTO_TEXT struct text text = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (depth > DEEPEST_INCLUDE)
        return FAIL(err, ELOOP, "%s includes itself", path);
    if (fd < 0 || read_as_text(fd, &text, LARGEST_FILE) < 0)
        return FAIL(err, errno, "cannot read %s: %s", path, strerror(errno));
    if (strlen(text_string(&text)) != text.length)
        return FAIL(err, EINVAL, "%s is no text file", path);
    size_t number = 0;
    for (char *rest = text.data; rest;) {
        struct conf_line line = {.number = number + 1};
        split_words(next_line(&rest, &number), &line);
        const char *other = value_of(&line, "Include");
        char included[PATH_MAX];
        if (other)
            snprintf(included, sizeof included, "%.*s%s",
                     *other == '/' ? 0 : (int)(base_name(path) - path), path, other);
        if (other && read_conf(included, depth + 1, read_line, context, err) < 0)
            return -1;
        if (!other && line.count && read_line(&line, context, err) < 0)
            return FAIL(err, err->code, "%s:%zu: %s", path, line.number, err->text);
    }
    return 0;
}

struct gres_reading {
    struct gres_conf *conf;
    const char *node;
    char types[1024];
};

static int number_after(const char *file, const char *stem)
{
    int number = UNKNOWN;
    parse_int(after_prefix(base_name(file), stem), 0, INT_MAX, &number);
    return number;
}

static int add_devices(struct gres_conf *conf, const struct conf_line *line, const char *list,
                       bool together, struct error *err)
{
    AUTO_TEXT struct text files = {0};
    const char *type = value_of(line, "Type");
    struct gres_device *device = NULL;
    if (!hostlist_expand(list, &files))
        return FAIL(err, EINVAL, "'%.80s' is no list of files like /dev/nvidia[0-3]", list);
    for (size_t at = 0; at < files.length; at += strlen(files.data + at) + 1) {
        const char *file = files.data + at;
        if (!device || !together) {
            if (conf->count == MOST_DEVICES)
                return FAIL(err, E2BIG, "a node has over %d devices", MOST_DEVICES);
            device = &conf->devices[conf->count++];
            *device = (struct gres_device){.minor = UNKNOWN, .line = line->number};
            copy_string(device->type, sizeof device->type, type ? type : "");
        }
        int capability = number_after(file, "nvidia-cap");
        if (capability > 0 && together) {
            device->capabilities[device->capabilities[0] > 0] = capability;
        } else {
            device->minor = number_after(file, "nvidia");
            copy_string(device->file, sizeof device->file, file);
        }
    }
    return 0;
}

static int read_gres_line(const struct conf_line *line, void *context, struct error *err)
{
    struct gres_reading *reading = context;
    struct gres_conf *conf = reading->conf;
    const char *name = value_of(line, "Name"), *detect = value_of(line, "AutoDetect");
    const char *files = value_of(line, "File"), *several = value_of(line, "MultipleFiles");
    files = files ? files : value_of(line, "Files");
    if (!is_for(line, reading->node))
        return 0;
    if (value_of(line, "UUID") || value_of(line, "UniqueId"))
        return FAIL(err, EINVAL, "gres.conf has no key for a UUID; slurmd would not start");
    if (!name && !detect)
        return FAIL(err, EINVAL, "this line has no Name=; is it a gres.conf?");
    if (detect)
        conf->detects = strcasecmp(detect, "off") != 0;
    conf->shares |= name && (!strcasecmp(name, "mps") || !strcasecmp(name, "shard"));
    if (!name || strcasecmp(name, "gpu") != 0 || (!files && !several))
        return 0;
    return add_devices(conf, line, several ? several : files, several, err);
}

int gres_conf_read(struct gres_conf *conf, const char *path, const char *node, struct error *err)
{
    conf->count = 0;
    conf->detects = conf->shares = false;
    return read_conf(path, 0, read_gres_line, &(struct gres_reading){conf, .node = node}, err);
}

static int read_node_line(const struct conf_line *line, void *context, struct error *err)
{
    (void)err;
    struct gres_reading *reading = context;
    const char *nodes = value_of(line, "NodeName"), *gres = value_of(line, "Gres");
    bool is_default = nodes && strcasecmp(nodes, "DEFAULT") == 0 && !reading->types[0];
    if (nodes && gres && (is_default || is_for(line, reading->node)))
        copy_string(reading->types, sizeof reading->types, gres);
    return 0;
}

static size_t rank_of_type(const char *types, const char *type)
{
    char word[80];
    snprintf(word, sizeof word, "gpu:%s:", type);
    const char *at = strcasestr(types, word);
    return at ? (size_t)(at - types) : 0;
}

int gres_conf_order(struct gres_conf *conf, const char *slurm_conf, const char *node,
                    struct error *err)
{
    struct gres_reading reading = {.node = node};
    if (read_conf(slurm_conf, 0, read_node_line, &reading, err) < 0)
        return -1;
    conf->shares |= strcasestr(reading.types, "shard") || strcasestr(reading.types, "mps");
    for (int i = 1; i < conf->count; i++) {
        struct gres_device device = conf->devices[i];
        int at = i;
        for (; at && rank_of_type(reading.types, conf->devices[at - 1].type) >
                         rank_of_type(reading.types, device.type);
             at--)
            conf->devices[at] = conf->devices[at - 1];
        conf->devices[at] = device;
    }
    return 0;
}

static int read_cgroup_line(const struct conf_line *line, void *constrains, struct error *err)
{
    (void)err;
    const char *value = value_of(line, "ConstrainDevices");
    if (value)
        *(bool *)constrains = !strcasecmp(value, "yes") || !strcasecmp(value, "true");
    return 0;
}

bool slurm_constrains_devices(void)
{
    char path[PATH_MAX];
    bool constrains = false;
    read_conf(slurm_conf_path(path, "cgroup.conf"), 0, read_cgroup_line, &constrains,
              &(struct error){0});
    return constrains;
}

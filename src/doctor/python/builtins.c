/* Python's own functions, and the options of argparse, as far as they shape a mask or a device. */
#include "base/units.h"
#include "doctor/python/walk.h"

#include <string.h>

static struct value first_argument(struct walker *w, struct call *call)
{
    const struct value *value = argument(call, 0, NULL);
    return value ? *value : result_of(w, call);
}

static struct value nothing(struct walker *w, struct call *call)
{
    (void)call;
    return value_unknown(w->heap, 0);
}

static struct value as_text(struct walker *w, struct value value)
{
    struct writing writing = {0};
    write_value(&writing, &value);
    return written(w->heap, &writing);
}

struct value as_integer(struct value value)
{
    const char *text = known_text(&value);
    if (text && parse_integer(text + strspn(text, " "), 0, INT32_MAX, &value.number))
        value.kind = VALUE_NUMBER;
    else if (value.kind != VALUE_NUMBER)
        value.kind = VALUE_UNKNOWN;
    value.text = NULL;
    value.table = NULL;
    value.marks |= IS_INTEGER | (value.marks & IS_MASK ? IS_MASK_ENTRY : 0);
    return value;
}

static struct value call_str(struct walker *w, struct call *call)
{
    return as_text(w, first_argument(w, call));
}

static struct value call_int(struct walker *w, struct call *call)
{
    return as_integer(first_argument(w, call));
}

static struct value call_len(struct walker *w, struct call *call)
{
    struct value value = first_argument(w, call);
    if (value.marks & IS_DEVICE_LIST)
        return count_of_gpus(w);
    unsigned marks = inherited_marks(&value) & ~(unsigned)(FROM_SMI | FROM_SLURM_IDS | FROM_LOOP);
    bool known = value.kind == VALUE_LIST && !value.table->open;
    struct value length =
        known ? value_number((int64_t)value.table->count) : value_unknown(w->heap, 0);
    length.marks = marks | IS_INTEGER | (known ? 0 : FROM_COUNT);
    return length;
}

static struct value call_range(struct walker *w, struct call *call)
{
    struct value list = value_with_table(w->heap, VALUE_LIST), zero = value_number(0);
    const struct value *start = call->count > 1 ? &call->arguments[0].value : &zero;
    const struct value *stop = &call->arguments[call->count > 1].value;
    list.marks = result_of(w, call).marks;
    if (call->count > 2 || start->kind != VALUE_NUMBER || stop->kind != VALUE_NUMBER) {
        list.table->open = true;
        list_append(w->heap, list.table,
                    value_unknown(w->heap, IS_INTEGER | (stop->marks & IS_COUNT ? IS_ORDINAL : 0)));
        return list;
    }
    for (int64_t i = start->number; i < stop->number && !list.table->open; i++)
        list_append(w->heap, list.table, value_number(i));
    return list;
}

void extend_list(struct walker *w, struct table *list, struct value more, struct span at)
{
    more = items_of(w, more, at);
    list->open |= more.table->open || more.table == list;
    list->marks |= inherited_marks(&more);
    for (const struct slot *item = more.table->first; item && more.table != list; item = item->next)
        list_append(w->heap, list, item->value);
    if (more.table->open && !more.table->first)
        list_append(w->heap, list, value_unknown(w->heap, inherited_marks(&more)));
}

static struct value call_list(struct walker *w, struct call *call)
{
    struct value list = value_with_table(w->heap, VALUE_LIST);
    if (call->count)
        extend_list(w, list.table, call->arguments[0].value, call->at);
    list.table->open |= word_in(call->name, "set sorted reversed");
    list.text = same_string(call->name, "tuple") ? "(" : "[";
    return list;
}

/* enumerate() and zip() */
static struct value call_zip(struct walker *w, struct call *call)
{
    bool counts = same_string(call->name, "enumerate");
    struct value pairs = value_with_table(w->heap, VALUE_LIST);
    struct value left = items_of(w, first_argument(w, call), call->at), right = left;
    if (!counts && call->count > 1)
        right = items_of(w, call->arguments[1].value, call->at);
    pairs.marks = inherited_marks(&left) | inherited_marks(&right);
    pairs.table->open = left.table->open || right.table->open || call->count > (counts ? 1U : 2U);
    const struct slot *a = left.table->first, *b = right.table->first;
    for (int64_t i = 0; a && b; a = a->next, b = b->next, i++) {
        struct value pair = value_with_table(w->heap, VALUE_LIST);
        struct value index =
            pairs.table->open ? value_unknown(w->heap, IS_INTEGER) : value_number(i);
        list_append(w->heap, pair.table, counts ? index : a->value);
        list_append(w->heap, pair.table, b->value);
        list_append(w->heap, pairs.table, pair);
    }
    return pairs;
}

static struct value call_map(struct walker *w, struct call *call)
{
    if (call->count != 2)
        return result_of(w, call);
    struct value function = call->arguments[0].value;
    struct value items = items_of(w, call->arguments[1].value, call->at);
    struct value results = value_with_table(w->heap, VALUE_LIST);
    results.marks = inherited_marks(&items);
    results.table->open = items.table->open;
    struct call *inner = NEW(w->arena, struct call);
    const struct slot *item = items.table->first;
    for (size_t left = items.table->count; left > 0; left--, item = item->next) {
        *inner = (struct call){.at = call->at};
        call_add(inner, NULL, item->value);
        const char *path = function.kind ? NULL : function.text;
        list_append(w->heap, results.table,
                    same_string(path, "str")   ? as_text(w, item->value)
                    : same_string(path, "int") ? as_integer(item->value)
                                               : invoke(w, function, inner));
    }
    return results;
}

static struct value call_dict(struct walker *w, struct call *call)
{
    bool updates = same_string(call->name, "update");
    if (call->receiver.kind != VALUE_DICT && !same_string(call->name, "dict"))
        return call_unknown(w, call);
    struct value dictionary = updates ? call->receiver : value_with_table(w->heap, VALUE_DICT);
    if (same_string(call->name, "copy"))
        update_dictionary(w, dictionary, call->receiver);
    for (size_t i = 0; i < call->count; i++) {
        const struct argument *given = &call->arguments[i];
        if (given->keyword)
            store_item(w, dictionary, given->keyword, given->value,
                       narrow(w, call->at, given->keyword));
        else
            update_dictionary(w, dictionary, given->value);
    }
    dictionary.table->open |= call->incomplete;
    return dictionary;
}

static struct value call_get(struct walker *w, struct call *call)
{
    if (call->receiver.kind != VALUE_DICT || !call->count)
        return call_unknown(w, call);
    struct value key = call->arguments[0].value;
    if (same_string(call->name, "setdefault") && call->count == 2 && known_text(&key))
        store_item(w, call->receiver, key.text, call->arguments[1].value, call->at);
    return item_of(w, call->receiver, key, call->at);
}

static struct value call_items(struct walker *w, struct call *call)
{
    if (call->receiver.kind != VALUE_DICT)
        return result_of(w, call);
    struct value keys = items_of(w, call->receiver, call->at);
    call->receiver.table->handed_on = true;
    for (struct slot *key = keys.table->first; key; key = key->next) {
        struct value pair = value_with_table(w->heap, VALUE_LIST);
        list_append(w->heap, pair.table, key->value);
        list_append(w->heap, pair.table, item_of(w, call->receiver, key->value, call->at));
        key->value = pair;
    }
    return keys;
}

static struct value call_append(struct walker *w, struct call *call)
{
    struct table *list = call->receiver.table;
    if (call->receiver.kind != VALUE_LIST || (w->now.guards & GUARD_DEAD))
        return result_of(w, call);
    bool appends = same_string(call->name, "append") && call->count;
    if (appends)
        list_append(w->heap, list, call->arguments[0].value);
    if (same_string(call->name, "extend") && call->count)
        extend_list(w, list, call->arguments[0].value, call->at);
    list->open |= !appends || w->repeating || w->undoing;
    return result_of(w, call);
}

static struct value call_join(struct walker *w, struct call *call)
{
    if (!known_text(&call->receiver) || call->count != 1)
        return result_of(w, call);
    struct value list = items_of(w, call->arguments[0].value, call->at);
    struct writing writing = {.marks = inherited_marks(&list)};
    const char *separator = call->receiver.text;
    if (list.table->open) {
        const struct value *item = list.table->first ? &list.table->first->value : NULL;
        bool shaped = item && item->kind == VALUE_TEXT && strstr(item->text, HOLE);
        const char *entry = shaped ? item->text : HOLE;
        write_bytes(&writing, entry, strlen(entry));
        write_bytes(&writing, separator, strlen(separator));
        write_bytes(&writing, entry, strlen(entry));
        writing.inputs = 1;
        writing.input.symbol = call->arguments[0].value.symbol;
    }
    for (const struct slot *item = list.table->first; item && !list.table->open;
         item = item->next) {
        write_value(&writing, &item->value);
        write_bytes(&writing, separator, item->next ? strlen(separator) : 0);
    }
    return written(w->heap, &writing);
}

static struct value call_split(struct walker *w, struct call *call)
{
    struct value whole = call->receiver, list = value_with_table(w->heap, VALUE_LIST);
    const char *text = known_text(&whole);
    const char *separator = call->count == 1 ? known_text(&call->arguments[0].value) : NULL;
    unsigned marks = inherited_marks(&whole) | (whole.marks & IS_MASK ? IS_MASK_ENTRY : 0);
    if (whole.kind == VALUE_TEXT && !call->count && strchr(whole.text, ' '))
        return whole; /* a command line, which reads the same either way */
    if (same_string(call->owner, "shlex"))
        return first_argument(w, call);
    list.table->open = !text || !separator || !*separator;
    if (list.table->open)
        list_append(w->heap, list.table, (struct value){.marks = marks, .symbol = whole.symbol});
    while (text && separator && !list.table->open) {
        const char *end = strstr(text, separator);
        struct value part =
            value_text(arena_string(w->arena, text, end ? (size_t)(end - text) : strlen(text)));
        part.marks = marks;
        list_append(w->heap, list.table, part);
        text = end ? end + strlen(separator) : NULL;
    }
    return list;
}

static struct value call_strip(struct walker *w, struct call *call)
{
    bool padded = call->receiver.kind == VALUE_TEXT && strpbrk(call->receiver.text, " \n");
    return call->count || padded ? result_of(w, call) : call->receiver;
}

static struct value call_partial(struct walker *w, struct call *call)
{
    if (!call->count)
        return result_of(w, call);
    struct value partial = value_with_table(w->heap, VALUE_LIST);
    partial.text = "partial";
    for (size_t i = 0; i < call->count; i++) {
        list_append(w->heap, partial.table, call->arguments[i].value);
        partial.table->last->name = call->arguments[i].keyword;
    }
    return partial;
}

static struct value call_super(struct walker *w, struct call *call)
{
    const struct table *class = w->scope;
    while (class && !class->is_class)
        class = class->outer;
    if (!class || !class->base || !w->frame || !w->frame->self)
        return result_of(w, call);
    return (struct value){.kind = VALUE_OBJECT, .table = class->base, .self = w->frame->self};
}

static struct value call_exit(struct walker *w, struct call *call)
{
    w->flow = FLOW_EXIT;
    return result_of(w, call);
}

/* Libraries that call back the function which they are given, here and now. */
static struct value call_back(struct walker *w, struct call *call)
{
    struct call *inner = NEW(w->arena, struct call);
    inner->incomplete = true;
    return call->count ? invoke(w, call->arguments[0].value, inner) : result_of(w, call);
}

static const char *option_name(struct walker *w, const struct call *call)
{
    const struct value *given = argument(call, -1, "dest");
    const char *name = given ? known_text(given) : NULL;
    for (int i = 0; !given && argument(call, i, NULL) && !(name && starts_with(name, "--")); i++)
        name = known_text(argument(call, i, NULL));
    if (!name)
        return "";
    name += strspn(name, "-");
    char *plain = arena_string(w->arena, name, strlen(name));
    for (char *dash = plain; (dash = strchr(dash, '-'));)
        *dash = '_';
    return plain;
}

static struct value add_option(struct walker *w, struct call *call)
{
    const struct value *preset = argument(call, -1, "default"), *type = argument(call, -1, "type");
    const struct value *several = argument(call, -1, "nargs");
    const char *name = option_name(w, call), *converter = !type        ? "str"
                                                          : type->kind ? NULL
                                                                       : type->text;
    bool integer = same_string(converter, "int");
    bool plain = (integer || same_string(converter, "str")) && !argument(call, -1, "action");
    struct value value = value_unknown(w->heap, integer ? IS_INTEGER : 0);
    if (several && !same_string(known_text(several), "?") &&
        (!preset || preset->kind != VALUE_LIST)) {
        struct value item = value;
        value = value_with_table(w->heap, VALUE_LIST);
        value.table->open = true;
        list_append(w->heap, value.table, item);
    } else if (preset && preset->kind != VALUE_NONE && plain) {
        uint64_t symbol = value.symbol;
        value = integer && preset->kind != VALUE_LIST ? as_integer(*preset) : *preset;
        value.symbol = symbol;
    }
    if (same_string(name, "local_rank"))
        value = local_rank(w, value.marks);
    value.marks |= ASSUMED;
    store(w, table_slot(w->heap, w->options, name), value);
    return nothing(w, call);
}

static struct value parse_options(struct walker *w, struct call *call)
{
    struct value options = {VALUE_OBJECT, .table = w->options};
    if (same_string(call->name, "parse_args"))
        return options;
    struct value pair = value_with_table(w->heap, VALUE_LIST);
    list_append(w->heap, pair.table, options);
    return pair;
}

const struct api builtin_api[] = {
    {"", "str repr", call_str},
    {"json", "dumps", call_str},
    {"", "int", call_int},
    {"", "len", call_len},
    {"", "range", call_range},
    {"", "list tuple set sorted reversed", call_list},
    {"", "enumerate zip", call_zip},
    {"", "map", call_map},
    {"", "dict", call_dict},
    {"", "bool", first_argument},
    {"", "super", call_super},
    {"", "print isinstance hasattr", nothing},
    {"", "exit quit", call_exit},
    {"sys", "exit", call_exit},
    {"os", "_exit", call_exit},
    {"functools", "partial", call_partial},
    {"tqdm*", "tqdm", first_argument},
    {"absl.app", "run", call_back},
    {"fire", "Fire", call_back},
    {"typer", "run", call_back},
    {"*", "update copy", call_dict},
    {"*", "get setdefault", call_get},
    {"*", "items", call_items},
    {"*", "append extend insert remove pop sort reverse clear add", call_append},
    {"*", "join", call_join},
    {"*", "split", call_split},
    {"*", "strip rstrip lstrip decode", call_strip},
    {"*", "format", format_braces},
    {"*", "add_argument", add_option},
    {"*", "parse_args parse_known_args", parse_options},
    {"*", "debug info warning error", nothing},
    {0},
};

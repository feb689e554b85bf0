#include "doctor/python/python.h"

#include "base/array.h"
#include "base/scope.h"
#include "doctor/python/rules.h"

#include <jansson.h>

enum { LONGEST_CODE = 2 << 20 };

static void gather_facts(struct arena *arena, void *data)
{
    struct python_facts *facts = data;
    const struct source *source = facts->source;
    if (source->length > LONGEST_CODE)
        arena_refuse(arena, "this is over 2 MiB of Python code");
    struct remark *remarks = NULL;
    struct node *module = parse_python(arena, source->text, source->length, &remarks);
    read_hints(arena, source, remarks, &facts->hints);
    walk_module(arena, module, facts);
}

static int examine(const struct source *source, const struct notebook *notebook,
                   struct findings *findings, struct error *err)
{
    __attribute__((cleanup(arena_free))) struct arena arena = {0};
    struct python_facts facts = {.source = source, .notebook = notebook};
    struct error cause;
    if (arena_run(&arena, gather_facts, &facts, &cause) < 0)
        return FAIL(err, cause.code, "%s: %s", source->name, cause.text);
    rules_apply(python_mask_rules, &facts, findings);
    rules_apply(python_device_rules, &facts, findings);
    return 0;
}

int doctor_python(const struct source *source, const struct doctor_options *options,
                  struct findings *findings, struct error *err)
{
    (void)options;
    return examine(source, NULL, findings, err);
}

static void add_piece(struct text *code, const json_t *piece)
{
    for (const char *at = json_string_value(piece); at && *at; at++)
        if (*at != '\r')
            text_add_char(code, *at);
}

/* The cells in their order on the page: the counts of execution show only each one's last run. */
static bool join_cells(const json_t *cells, struct text *code, struct notebook *notebook)
{
    for (size_t i = 0; i < json_array_size(cells); i++) {
        const json_t *cell = json_array_get(cells, i), *lines = json_object_get(cell, "source");
        if (!same_string(json_string_value(json_object_get(cell, "cell_type")), "code"))
            continue;
        struct cell *place = ARRAY_PUSH(notebook->cells, notebook->count);
        if (!place)
            return false;
        *place = (struct cell){code->length, i + 1};
        add_piece(code, lines);
        for (size_t n = 0; n < json_array_size(lines); n++)
            add_piece(code, json_array_get(lines, n));
        text_add(code, "\n\f\n");
    }
    return !code->failed;
}

int doctor_notebook(const struct source *source, const struct doctor_options *options,
                    struct findings *findings, struct error *err)
{
    (void)options;
    json_error_t problem;
    __attribute__((cleanup(json_decrefp))) json_t *root = json_loadb(
        source->text, source->length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    const json_t *cells = json_object_get(root, "cells");
    if (!root)
        return FAIL(err, EINVAL, "%s:%d: this notebook is not valid JSON (%s); save it again",
                    source->name, problem.line, problem.text);
    if (!json_is_array(cells))
        return FAIL(err, EINVAL, "%s has no list of cells; save it again from Jupyter",
                    source->name);
    AUTO_TEXT struct text code = {0};
    struct notebook notebook = {.file = source};
    bool joined = join_cells(cells, &code, &notebook);
    struct source program = {source->name, text_string(&code), .length = code.length};
    int result = joined ? examine(&program, &notebook, findings, err) : FAIL_NO_MEMORY(err);
    free(notebook.cells);
    return result;
}

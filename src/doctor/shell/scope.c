#include "doctor/shell/scope.h"

static size_t bucket_of(const char *name)
{
    size_t hash = 0;
    while (*name)
        hash = hash * 31 + (unsigned char)*name++;
    return hash % SCOPE_BUCKETS;
}

struct variable *scope_find(const struct scope *scope, const char *name)
{
    struct variable *variable = scope->buckets[bucket_of(name)];
    while (variable && !same_string(variable->name, name))
        variable = variable->older;
    return variable;
}

struct variable *scope_exported(const struct scope *scope, const char *name)
{
    struct variable *variable = scope_find(scope, name);
    return variable && variable->exported && variable->value ? variable : NULL;
}

struct variable *scope_add(struct pool *pool, struct scope *scope, struct variable variable)
{
    struct variable *added = POOL_NEW(pool, struct variable);
    if (!added)
        return NULL;
    struct variable **bucket = &scope->buckets[bucket_of(variable.name)];
    *added = variable;
    added->older = *bucket;
    return *bucket = added;
}

static void join_variable(struct pool *pool, struct scope *joined, struct variable *a,
                          struct variable *b)
{
    if (!a || !a->value) {
        struct variable *swap = a;
        a = b ? b : a;
        b = b ? swap : NULL;
    }
    if (!a)
        return;
    struct variable either = *a;
    either.how = SET_FROM_OTHERS;
    either.sources[0] = a;
    either.sources[1] = b;
    either.exported = a->exported || (b && b->exported);
    either.reached = either.read = false;
    const char *other = b && b->value ? b->value : a->name;
    if (a->value && (!same_string(a->value, other) || a->is_array)) {
        either.value = unknown_value(pool, pool_printf(pool, "%.190s %.190s", a->value, other));
        either.is_array = false;
    }
    scope_add(pool, joined, either);
}

void scope_join(struct pool *pool, struct scope *scope, const struct scope *other,
                const struct scope *base)
{
    struct scope joined = *base;
    const struct scope *sides[] = {scope, other};
    for (size_t i = 0; i < (size_t)2 * SCOPE_BUCKETS; i++) {
        const struct variable *end = base->buckets[i / 2];
        for (struct variable *v = sides[i % 2]->buckets[i / 2]; v && v != end; v = v->older)
            if (scope_find(&joined, v->name) == scope_find(base, v->name))
                join_variable(pool, &joined, scope_find(scope, v->name),
                              scope_find(other, v->name));
    }
    *scope = joined;
}

const struct variable *variable_origin(const struct variable *variable)
{
    while (variable->sources[0])
        variable = variable->sources[0];
    return variable;
}

void variable_mark_reached(struct variable *variable)
{
    for (; variable && !variable->reached; variable = variable->sources[1]) {
        variable->reached = true;
        variable_mark_reached(variable->sources[0]);
    }
}

void variable_mark_read(struct variable *variable)
{
    for (; variable && !variable->read; variable = variable->sources[1]) {
        variable->read = true;
        variable_mark_read(variable->sources[0]);
    }
}

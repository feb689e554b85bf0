/* Statements, and the walk as a whole. */
#include "doctor/python/walk.h"

#include "doctor/mask_text.h"

#include <string.h>

enum { STEPS_WITH_REPEATS = 2000000 };

struct fact *add_fact(struct walker *w, enum fact_kind kind, struct span at)
{
    struct fact *fact = NEW(w->arena, struct fact);
    *fact = (struct fact){.kind = kind, .at = at, .when = w->now, .visible = -1};
    /* A name is misspelt even where it is never reached. */
    if (!(w->now.guards & GUARD_DEAD) || kind == FACT_SET) {
        *(w->facts->last ? &w->facts->last->next : &w->facts->first) = fact;
        w->facts->last = fact;
    }
    return fact;
}

struct span narrow(const struct walker *w, struct span span, const char *word)
{
    enum { FURTHEST = 1 << 14 };
    const char *code = w->facts->source->text;
    size_t length = span.end - span.start;
    const char *found =
        memmem(code + span.start, length < FURTHEST ? length : FURTHEST, word, strlen(word));
    if (found && *word)
        span = (struct span){(uint32_t)(found - code), (uint32_t)(found - code + strlen(word))};
    return span;
}

bool may_pass(struct walker *w, struct node *node, unsigned most)
{
    if (node->passes >= most || w->steps > STEPS_WITH_REPEATS || (w->now.guards & GUARD_DEAD))
        return false;
    node->passes++;
    return true;
}

void store_item(struct walker *w, struct value dictionary, const char *key, struct value value,
                struct span at)
{
    struct slot *slot = table_slot(w->heap, dictionary.table, key);
    slot->at = at;
    store(w, slot, value);
    dictionary.table->marks |= inherited_marks(&value);
    dictionary.table->open |= w->undoing > 0;
    if (same_string(key, MASK_VARIABLE) || same_string(key, ORDER_VARIABLE) ||
        misspelt_variable(key, strlen(key))) {
        environment_set(w, key, value, at, TARGET_DICTIONARY);
        w->facts->last->dictionary = dictionary.table;
    }
}

static void assign_item(struct walker *w, struct node *target, struct value value, struct span at)
{
    struct value container = evaluate(w, target->first), key = evaluate(w, target->last);
    const char *name = known_text(&key);
    if (is_environment(&container) && name) {
        environment_set(w, name, value, at, TARGET_SELF);
    } else if (container.kind == VALUE_DICT && name) {
        store_item(w, container, name, value, at);
    } else if (container.kind == VALUE_DICT || container.kind == VALUE_LIST) {
        container.table->open = true;
        container.table->marks |= inherited_marks(&key) | inherited_marks(&value);
    }
}

/* CUDA_VISIBLE_DEVICES = "1" is only Python's own variable. */
static void assign_named(struct walker *w, struct table *table, const char *name,
                         struct value value, struct span at)
{
    struct slot *slot = table_slot(w->heap, table, name);
    store(w, slot, value);
    if (same_string(name, MASK_VARIABLE) && !table->is_class && table == w->scope)
        add_loss(w, LOSS_PYTHON_NAME, value, at)->variable = slot;
}

static void assign_attribute(struct walker *w, struct node *target, struct value value,
                             struct span at)
{
    struct value object = evaluate(w, target->first);
    bool of_os = is_environment(&object) || (!object.kind && same_string(object.text, "os"));
    if (object.kind == VALUE_OBJECT || object.kind == VALUE_CLASS) {
        assign_named(w, object.table, target->text, value, at);
    } else if (of_os && same_string(target->text, MASK_VARIABLE)) {
        add_loss(w, LOSS_NO_ASSIGNMENT, value, at);
    } else if (!object.kind) {
        if (same_string(target->text, "visible_device_list"))
            add_ordinal(w, as_integer(value), ROLE_SELECTED, at);
        store(w, foreign_attribute(w, &object, target->text, true), value);
    }
}

void assign(struct walker *w, struct node *target, struct value value, struct span at)
{
    if (value.kind == VALUE_DICT && target->kind != NODE_NAME)
        value.table->handed_on = true;
    if (target->kind == NODE_NAME) {
        assign_named(w, w->scope, target->text, value, at);
    } else if (target->kind == NODE_INDEX) {
        assign_item(w, target, value, at);
    } else if (target->kind == NODE_ATTRIBUTE) {
        assign_attribute(w, target, value, at);
    } else if (target->kind == NODE_LIST || target->kind == NODE_STAR) {
        const struct slot *item =
            value.kind == VALUE_LIST && !value.table->open ? value.table->first : NULL;
        FOR_CHILDREN (part, target) {
            item = part->kind == NODE_STAR ? NULL : item;
            struct value piece = item ? item->value : value_unknown(w->heap, 0);
            piece.marks |= item ? value.marks & INHERITED_MARKS : inherited_marks(&value);
            assign(w, part, piece, at);
            item = item ? item->next : NULL;
        }
    }
}

/* Defaults are evaluated once, here, and kept in a scope between the function and its own. */
struct value define_function(struct walker *w, struct node *node)
{
    struct value function = value_with_table(w->heap, VALUE_FUNCTION);
    function.node = node;
    function.table->outer = w->scope;
    FOR_CHILDREN (parameter, node->first)
        if (parameter->first)
            store(w, table_slot(w->heap, function.table, parameter->text),
                  evaluate(w, parameter->first));
    if (!node->passes && !(w->now.guards & GUARD_DEAD)) {
        *w->definitions_end = NEW(w->arena, struct definition);
        (*w->definitions_end)->function = function;
        w->definitions_end = &(*w->definitions_end)->next;
    }
    return function;
}

static void walk_function(struct walker *w, struct node *node)
{
    struct value function = define_function(w, node);
    for (struct node *decorator = node->first->next->next; decorator; decorator = decorator->next) {
        struct value value = evaluate(w, decorator);
        const char *path = !value.kind && value.text ? value.text : "";
        if (starts_with(path, "numba.cuda.jit"))
            function = value_at_path(w, "numba.cuda.kernel");
        else if (same_string(path, "property") || starts_with(path, "ray."))
            function = value_unknown(w->heap, 0);
        else if (ends_with(path, "contextmanager"))
            node->ends_at_yield = true;
        else if (same_string(path, "staticmethod"))
            function.number = 1;
    }
    store(w, table_slot(w->heap, w->scope, node->text), function);
}

static void walk_class(struct walker *w, struct node *node)
{
    struct value class = value_with_table(w->heap, VALUE_CLASS);
    class.table->is_class = true;
    class.table->outer = w->scope;
    FOR_CHILDREN (parent, node->first) {
        struct value base = evaluate(w, parent);
        if (base.kind == VALUE_CLASS && !class.table->base)
            class.table->base = base.table;
        if (!class.table->base_path && parent->kind != NODE_KEYWORD)
            class.table->base_path = base.kind == VALUE_CLASS ? base.table->base_path
                                     : !base.kind             ? base.text
                                                              : NULL;
    }
    w->scope = class.table;
    walk(w, node->first->next);
    w->scope = class.table->outer;
    /* A decorator may give it a constructor, as a dataclass has, or another process. */
    class.table->open = node->first->next->next != NULL;
    store(w, table_slot(w->heap, w->scope, node->text), class);
}

static void walk_global(struct walker *w, struct node *node)
{
    struct node *names = node->first && node->first->kind == NODE_LIST ? node->first : node;
    FOR_CHILDREN (name, names) {
        struct slot *outer = same_string(node->text, "global")
                                 ? table_slot(w->heap, w->globals, name->text)
                                 : find_variable(w, w->scope->outer, name->text);
        if (outer && !table_find(w->heap, w->scope, name->text))
            table_slot(w->heap, w->scope, name->text)->alias = outer;
    }
}

static void walk_return(struct walker *w, struct node *node)
{
    struct value result =
        node->first ? evaluate(w, node->first) : (struct value){.kind = VALUE_NONE};
    if (result.kind == VALUE_DICT)
        result.table->handed_on = true;
    struct frame *frame = w->frame;
    if (!frame)
        return;
    w->flow = FLOW_RETURN;
    if (w->now.guards & GUARD_DEAD)
        return;
    if (frame->returned)
        merge_moments(&frame->moment, &w->now);
    else
        frame->moment = w->now;
    frame->result = frame->returned ? value_merge(w->heap, frame->result, result) : result;
    frame->returned = true;
}

/* Is it os.environ[MASK] ? */
static bool names_mask(struct walker *w, struct node *node)
{
    if (node->kind != NODE_INDEX || !same_string(node->last->text, MASK_VARIABLE))
        return false;
    struct value container = evaluate(w, node->first);
    return is_environment(&container);
}

/* A statement that was meant to set the mask, and only compares, annotates or reads it. */
static void walk_expression(struct walker *w, struct node *node)
{
    bool compares = node->kind == NODE_BINARY && same_string(node->text, "==");
    struct node *name = node->kind == NODE_CALL ? node->first->next : NULL;
    bool reads = name && same_string(name->text, MASK_VARIABLE) && name->next &&
                 word_in(node->first->text, "get getenv");
    if (reads || ((compares || node->kind == NODE_ANNOTATION) && names_mask(w, node->first)))
        add_loss(w, LOSS_NO_ASSIGNMENT, evaluate(w, node->last), node->span);
    else if (node->kind != NODE_ANNOTATION)
        evaluate(w, node);
    /* What follows belongs after the caller's "with" block. */
    if (node->kind == NODE_OTHER && same_string(node->text, "yield") && w->frame &&
        w->frame->function->ends_at_yield)
        w->flow = FLOW_RETURN;
}

static void walk_statement(struct walker *w, struct node *node)
{
    switch (node->kind) {
    case NODE_BLOCK:
    case NODE_WITH:
        for (struct node *child = node->first; child && w->flow == FLOW_ON; child = child->next)
            walk(w, child);
        break;
    case NODE_IMPORT:
        store(w, table_slot(w->heap, w->scope, node->first->text),
              value_at_path(w, node->first->first->text));
        note_import(w, node->text, node->span);
        break;
    case NODE_DELETE:
        if (node->first && names_mask(w, node->first))
            environment_unset(w, MASK_VARIABLE);
        break;
    case NODE_GLOBAL:
        walk_global(w, node);
        break;
    case NODE_RETURN:
        walk_return(w, node);
        break;
    case NODE_RAISE:
        w->flow = FLOW_EXIT;
        break;
    case NODE_JUMP:
        w->flow = same_string(node->text, "break") ? FLOW_BREAK : FLOW_CONTINUE;
        break;
    case NODE_IF:
        walk_if(w, node);
        break;
    case NODE_FOR:
    case NODE_WHILE:
        walk_loop(w, node);
        break;
    case NODE_TRY:
        walk_try(w, node);
        break;
    case NODE_FUNCTION:
        walk_function(w, node);
        break;
    case NODE_CLASS:
        walk_class(w, node);
        break;
    case NODE_MAGIC:
        walk_magic(w, node);
        break;
    default:
        walk_expression(w, node);
    }
}

void walk(struct walker *w, struct node *statement)
{
    w->steps++;
    if (++w->depth < DEEPEST_WALK)
        walk_statement(w, statement);
    w->depth--;
}

/* Somebody else may call what the file does not: after the import, and with any arguments. */
static void walk_uncalled(struct walker *w, struct value function)
{
    struct detour detour = detour_begin(w);
    w->flow = FLOW_ON;
    w->now = w->on_import;
    w->now.guards = GUARD_MAIN | GUARD_UNSURE;
    w->now.process = ++w->processes;
    w->now.start_method = detour.moment.start_method;
    w->now.by_bus |= detour.moment.by_bus;
    w->now.mask_unsure |= w->now.mask != detour.moment.mask;
    w->now.init_unsure = true;
    if (w->now.init && w->now.init->at.start > function.node->span.start)
        w->now.init = NULL;
    /* A server that forks its workers calls the decorated functions in them. */
    if (w->facts->hints.forks_after_import && w->on_import.init &&
        function.node->first->next->next) {
        struct fact *fork = NEW(w->arena, struct fact);
        *fork = (struct fact){FACT_CHILD, function.node->first->next->next->span, w->on_import,
                              .method = START_FORK};
        fork->when.init_unsure = true;
        w->now.init = w->on_import.init;
        w->now.fork = fork;
    }
    if (function.table->outer->is_class && !function.number) {
        function.self = NEW(w->arena, struct table);
        function.self->base = function.table->outer;
    }
    struct call *call = NEW(w->arena, struct call);
    call->incomplete = true;
    invoke(w, function, call);
    detour_end(w, &detour);
}

void walk_module(struct arena *arena, struct node *module, struct python_facts *facts)
{
    struct walker w = {
        .arena = arena,
        .heap = NEW(arena, struct heap),
        .facts = facts,
        .globals = NEW(arena, struct table),
        .environment = NEW(arena, struct table),
        .options = NEW(arena, struct table),
    };
    w.heap->arena = arena;
    w.scope = w.globals;
    w.definitions_end = &w.definitions;
    struct span launch = facts->hints.launch_mask;
    if (launch.end) {
        struct value mask = value_text(
            arena_string(arena, facts->source->text + launch.start, launch.end - launch.start));
        struct fact *fact = NEW(arena, struct fact);
        mask.marks = ASSUMED | FROM_MASK;
        *fact = (struct fact){.at = launch, .value = mask, .visible = mask_value_count(mask.text)};
        w.now.used_mask = fact;
    }
    /* A notebook goes on after a cell fails, and a pasted piece after a stray "raise". */
    FOR_CHILDREN (statement, module) {
        w.flow = FLOW_ON;
        walk(&w, statement);
    }
    for (struct definition *definition = w.definitions; definition; definition = definition->next)
        if (!definition->function.node->passes)
            walk_uncalled(&w, definition->function);
}

/* The walk follows the syntax tree in the order of execution, on a machine that has GPUs. It
 * enters each function and repeats each loop a bounded number of times in all, so that its cost
 * stays in proportion to the file. */
#pragma once

#include "doctor/python/facts.h"

enum flow { FLOW_ON, FLOW_CONTINUE, FLOW_BREAK, FLOW_RETURN, FLOW_EXIT };

/* A call of one of the file's functions. */
struct frame {
    struct node *function;
    struct table *self;
    struct value result;
    struct moment moment; /* merged over the returns so far */
    bool returned;
    struct frame *caller;
};

struct definition {
    struct value function;
    struct definition *next;
};

struct walker {
    struct arena *arena;
    struct heap *heap;
    struct python_facts *facts;
    struct table *globals, *scope;
    struct table *environment, *options; /* what the file put in os.environ; argparse's results */
    struct frame *frame;
    struct moment now, on_import;
    enum flow flow;
    struct change *changes; /* of variables, newest first, while `undoing` */
    struct definition *definitions, **definitions_end;
    const struct fact *last_fork;
    const struct fact *joblib_start; /* of the last Parallel, if it forks */
    const char *smi_command;         /* the last that lists GPUs by index */
    size_t steps;
    unsigned depth, undoing, repeating, processes;
};

enum { MOST_ARGUMENTS = 12, DEEPEST_WALK = 2 * MOST_NESTING };

struct call {
    struct node *node;
    struct span at;
    const char *owner, *name; /* "torch.cuda" and "init"; "?" where the owner is not known */
    struct value callee, receiver;
    struct argument {
        const char *keyword;
        struct value value;
    } arguments[MOST_ARGUMENTS];
    size_t count;
    bool incomplete; /* it has arguments that are not known */
};

/* What a library's function does. A table ends with an empty row, and its first match counts. */
struct api {
    const char *owner; /* "*" is any, and "cupy*" is cupy with its submodules */
    const char *names; /* separated by spaces; "*" is any */
    struct value (*handle)(struct walker *w, struct call *call);
};

extern const struct api environment_api[], children_api[], framework_api[], rank_api[],
    builtin_api[];

/* walk.c */
struct fact *add_fact(struct walker *w, enum fact_kind kind, struct span at);
/* Where `word` stands within `span`, or else `span`. */
struct span narrow(const struct walker *w, struct span span, const char *word);
bool may_pass(struct walker *w, struct node *node, unsigned most);
void walk(struct walker *w, struct node *statement);
void assign(struct walker *w, struct node *target, struct value value, struct span at);
void store_item(struct walker *w, struct value dictionary, const char *key, struct value value,
                struct span at);
struct value define_function(struct walker *w, struct node *node);

/* branches.c */
enum truth { NO, YES, MAYBE };
enum truth truth_of(const struct value *value);
void store(struct walker *w, struct slot *slot, struct value value);
void merge_moments(struct moment *into, const struct moment *other);
void walk_if(struct walker *w, struct node *node);
void walk_try(struct walker *w, struct node *node);
void walk_loop(struct walker *w, struct node *node);
struct value evaluate_choice(struct walker *w, struct node *node);
struct value evaluate_each(struct walker *w, struct node *node);
/* A walk that leaves nothing behind but its facts. */
struct detour {
    struct moment moment;
    struct change *changes;
    enum flow flow;
};
struct detour detour_begin(struct walker *w);
void detour_end(struct walker *w, const struct detour *detour);

/* evaluate.c */
struct value evaluate(struct walker *w, struct node *node);
struct value value_at_path(struct walker *w, const char *path);
struct value attribute_of(struct walker *w, struct value object, const char *name);
struct value item_of(struct walker *w, struct value container, struct value key, struct span at);
/* A list of what iterating over `value` gives. */
struct value items_of(struct walker *w, struct value value, struct span at);
/* Where the file keeps what it stores in an attribute of an unknown object. */
struct slot *foreign_attribute(struct walker *w, const struct value *object, const char *name,
                               bool create);
void update_dictionary(struct walker *w, struct value dictionary, struct value other);
struct slot *find_variable(struct walker *w, const struct table *scope, const char *name);

/* operators.c */
struct value evaluate_unary(struct walker *w, struct node *node);
struct value evaluate_binary(struct walker *w, struct node *node);
struct value format_braces(struct walker *w, struct call *call);

/* call.c */
struct value evaluate_call(struct walker *w, struct node *node);
/* Does nothing unless `callee` is defined in the file. */
struct value invoke(struct walker *w, struct value callee, struct call *call);
void call_add(struct call *call, const char *keyword, struct value value);
/* The argument at `position` or by `keyword`, or NULL. Either may be left out, as -1 or NULL. */
const struct value *argument(const struct call *call, int position, const char *keyword);
/* What an unknown function gives back. */
struct value result_of(struct walker *w, struct call *call);

/* builtins.c */
struct value as_integer(struct value value);
void extend_list(struct walker *w, struct table *list, struct value more, struct span at);

/* environment.c */
bool is_environment(const struct value *value);
struct value environment_get(struct walker *w, const char *name, struct span at);
void environment_set(struct walker *w, const char *name, struct value value, struct span at,
                     enum target target);
void environment_update(struct walker *w, struct value values, struct span at);
void environment_unset(struct walker *w, const char *name);
struct fact *add_loss(struct walker *w, enum loss loss, struct value value, struct span at);

/* commands.c */
/* Encloses a word that no shell reads. */
#define VERBATIM "\2"
/* Returns the command's output. */
struct value run_command_line(struct walker *w, struct value command, struct span at);
void run_magic(struct walker *w, const char *name, const char *rest, struct span at);
void walk_magic(struct walker *w, const struct node *node);

/* children.c */
void enter_forked_child(struct walker *w, const struct fact *start);
/* Starts the workers, if `value` is a DataLoader that has some. */
void start_loader(struct walker *w, const struct value *value, struct span at);

/* ranks.c */
/* A local rank that comes from the launcher, with `marks` besides. */
struct value local_rank(struct walker *w, unsigned marks);
/* The value of a launcher's variable, or an unknown one. */
struct value launcher_variable(struct walker *w, const char *name);

/* frameworks.c */
void note_import(struct walker *w, const char *module, struct span at);
/* A call that no table knows may still be given a device. */
struct value call_unknown(struct walker *w, struct call *call);
struct value device_at(struct walker *w, struct value list, struct value index, struct span at);
/* The N of "cuda:N" or "/gpu:N"; None for "cuda". */
struct value ordinal_in(struct value device);
struct value count_of_gpus(struct walker *w);
void add_ordinal(struct walker *w, struct value ordinal, enum role role, struct span at);

/* What starts CUDA and what names a device, in PyTorch, TensorFlow, JAX, CuPy and their like. */
#include "base/units.h"
#include "doctor/python/walk.h"

#include <string.h>

static void start_cuda(struct walker *w, enum fact_kind kind, struct span at, bool likely)
{
    struct fact *fact = add_fact(w, kind, at);
    fact->likely = likely;
    struct moment *now = &w->now;
    if (!now->init || (now->init_unsure && !likely && !now->fork)) {
        now->init = fact;
        now->init_unsure = likely;
        now->init_subject = 0;
    }
    if (!(now->guards & (GUARD_MAIN | GUARD_DEAD)) && !now->process && !w->on_import.init) {
        w->on_import.init = fact;
        w->on_import.init_unsure = likely || (now->guards & GUARD_UNSURE);
    }
}

void add_ordinal(struct walker *w, struct value ordinal, enum role role, struct span at)
{
    struct fact *fact = add_fact(w, FACT_ORDINAL, at);
    fact->value = ordinal;
    fact->role = role;
}

static bool is_gpu(const struct value *value)
{
    if (value->kind != VALUE_TEXT)
        return false;
    const char *text = value->text;
    return same_string(text, "cuda") || starts_with(text, "cuda:") ||
           ((*text == '/' || strncasecmp(text, "gpu:", 4) == 0) && strcasestr(text, "gpu:"));
}

struct value ordinal_in(struct value device)
{
    if (device.kind != VALUE_TEXT)
        return device;
    const char *colon = strrchr(device.text, ':');
    device.kind = VALUE_UNKNOWN;
    if (!colon && !strstr(device.text, HOLE))
        device.kind = VALUE_NONE;
    else if (colon && parse_integer(colon + 1, 0, INT32_MAX, &device.number))
        device.kind = VALUE_NUMBER;
    device.text = NULL;
    return device;
}

static struct value gpu_named(struct walker *w, struct value ordinal)
{
    struct writing writing = {0};
    write_bytes(&writing, "cuda:", 5);
    write_value(&writing, &ordinal);
    return ordinal.kind == VALUE_NONE ? value_text("cuda") : written(w->heap, &writing);
}

static int visible_gpus(const struct walker *w)
{
    return w->now.used_mask && !w->now.mask_unsure ? w->now.used_mask->visible : -1;
}

struct value count_of_gpus(struct walker *w)
{
    int visible = visible_gpus(w);
    struct value count = visible < 0 ? value_unknown(w->heap, 0) : value_number(visible);
    count.marks = IS_COUNT | FROM_COUNT | IS_INTEGER |
                  (visible < 0 ? 0 : w->now.used_mask->value.marks & ASSUMED);
    return count;
}

static struct value on_gpu(struct walker *w, struct call *call)
{
    struct value result = call->receiver.kind == VALUE_OBJECT ? call->receiver : result_of(w, call);
    result.marks |= ON_GPU;
    return result;
}

/* `device` may be NULL, for the current one. */
static struct value use_device(struct walker *w, struct call *call, const struct value *device,
                               enum role role, bool likely)
{
    struct value ordinal = device ? ordinal_in(*device) : (struct value){.kind = VALUE_NONE};
    add_ordinal(w, ordinal, role, call->at);
    start_cuda(w, FACT_USE, call->at,
               likely || (device && (device->marks & ASSUMED) && !device->symbol));
    return on_gpu(w, call);
}

static struct value query(struct walker *w, struct call *call)
{
    start_cuda(w, FACT_QUERY, call->at, false);
    return result_of(w, call);
}

static struct value likely_query(struct walker *w, struct call *call)
{
    start_cuda(w, FACT_QUERY, call->at, true);
    return result_of(w, call);
}

static struct value use(struct walker *w, struct call *call)
{
    start_cuda(w, FACT_USE, call->at, false);
    return result_of(w, call);
}

static struct value allocate(struct walker *w, struct call *call)
{
    return use_device(w, call, NULL, ROLE_USED, false);
}

static struct value is_available(struct walker *w, struct call *call)
{
    if (!w->now.checks_by_nvml || !starts_with(call->owner, "torch"))
        start_cuda(w, FACT_QUERY, call->at, false);
    const struct fact *mask = w->now.used_mask;
    if (mask && mask->visible == 0 && !w->now.mask_unsure && !(mask->value.marks & ASSUMED))
        return value_number(0);
    return value_number(1);
}

/* PyTorch asks NVML, unless the mask names a slice. */
static struct value torch_count(struct walker *w, struct call *call)
{
    const char *mask = w->now.mask ? known_text(&w->now.mask->value) : NULL;
    if (mask && starts_with(mask, "MIG-")) {
        start_cuda(w, FACT_QUERY, call->at, false);
    } else if (!w->now.init && !w->now.count) {
        struct fact *count = NEW(w->arena, struct fact);
        *count = (struct fact){FACT_QUERY, call->at, w->now, .likely = true};
        w->now.count = count;
    }
    return count_of_gpus(w);
}

static struct value driver_count(struct walker *w, struct call *call)
{
    query(w, call);
    return count_of_gpus(w);
}

static struct value current_device(struct walker *w, struct call *call)
{
    use(w, call);
    return value_unknown(w->heap, IS_INTEGER | IS_ORDINAL);
}

static struct value select_device(struct walker *w, struct call *call)
{
    const struct value *device = call->count ? &call->arguments[0].value : NULL;
    if (device && device->kind == VALUE_NUMBER && device->number < 0)
        return result_of(w, call);
    return use_device(w, call, device, device ? ROLE_SELECTED : ROLE_USED, false);
}

static struct value inspect_device(struct walker *w, struct call *call)
{
    if (call->count)
        add_ordinal(w, ordinal_in(call->arguments[0].value), ROLE_NAMED, call->at);
    return use(w, call);
}

static struct value call_cuda(struct walker *w, struct call *call)
{
    return use_device(w, call, argument(call, 0, "device"), ROLE_USED, false);
}

static struct value call_to(struct walker *w, struct call *call)
{
    const struct value *device = argument(call, 0, "device");
    if (!device)
        return result_of(w, call);
    if (is_gpu(device) || device->kind == VALUE_NUMBER || (device->marks & (IS_INTEGER | IS_RANK)))
        return use_device(w, call, device, ROLE_USED, false);
    if (!device->kind && !(device->text && starts_with(device->text, "torch.")))
        add_ordinal(w, *device, ROLE_USED, call->at);
    return call->receiver.kind == VALUE_OBJECT ? call->receiver : result_of(w, call);
}

static struct value name_device(struct walker *w, struct call *call)
{
    const struct value *given = argument(call, 0, "type"), *index = argument(call, 1, "index");
    if (!given)
        return result_of(w, call);
    struct value device = *given;
    if (device.kind == VALUE_NUMBER || (!device.kind && (device.marks & (IS_INTEGER | IS_RANK))))
        device = gpu_named(w, device);
    else if (index && is_gpu(&device))
        device = gpu_named(w, *index);
    device.node = device.kind == VALUE_TEXT ? call->node : device.node;
    bool selects = same_string(call->name, "set_default_device");
    if (is_gpu(&device) || !device.kind)
        add_ordinal(w, ordinal_in(device), selects ? ROLE_SELECTED : ROLE_NAMED, call->at);
    return device;
}

static struct value data_parallel(struct walker *w, struct call *call)
{
    const struct value *devices = argument(call, 1, "device_ids");
    bool distributed = starts_with(call->name, "Distributed");
    if (devices && devices->kind != VALUE_NONE) {
        struct value list = items_of(w, *devices, call->at);
        if (!list.table->first)
            add_ordinal(w, *devices, ROLE_SELECTED, call->at);
        for (const struct slot *item = list.table->first; item; item = item->next) {
            struct value ordinal = ordinal_in(item->value);
            ordinal.marks |= list.marks & INHERITED_MARKS;
            add_ordinal(w, ordinal, distributed ? ROLE_SELECTED : ROLE_USED, call->at);
        }
        if (distributed && !strstr(w->facts->source->text, "init_process_group"))
            add_fact(w, FACT_RANKS, call->at)->likely = true;
    }
    return distributed ? result_of(w, call) : query(w, call);
}

struct value device_at(struct walker *w, struct value list, struct value index, struct span at)
{
    if (index.kind == VALUE_NUMBER && index.number < 0)
        return value_unknown(w->heap, 0);
    add_ordinal(w, index, ROLE_NAMED, at);
    if (!(list.marks & IS_DEVICE_LIST))
        start_cuda(w, FACT_QUERY, at, false);
    return gpu_named(w, index);
}

static struct value list_devices(struct walker *w, struct call *call)
{
    const char *kind = call->count ? known_text(&call->arguments[0].value) : NULL;
    bool jax = starts_with(call->owner, "jax");
    if (jax && w->now.jax_on_cpu)
        return result_of(w, call);
    struct value list = query(w, call);
    if (kind ? strcasecmp(kind, "gpu") == 0 || same_string(kind, "cuda") : jax) {
        list.marks |= IS_DEVICE_LIST | FROM_COUNT;
        list.number = visible_gpus(w);
    }
    return list;
}

static struct value tensorflow_select(struct walker *w, struct call *call)
{
    struct value devices = call->count ? call->arguments[0].value : result_of(w, call);
    if (devices.kind == VALUE_LIST && devices.table->count == 1)
        devices = devices.table->first->value;
    add_ordinal(w, is_gpu(&devices) ? ordinal_in(devices) : value_unknown(w->heap, 0),
                ROLE_SELECTED, call->at);
    return query(w, call);
}

/* TensorFlow and JAX run on the CPU when they find no GPU, so their work is only likely use. */
static struct value compute(struct walker *w, struct call *call)
{
    bool lazy = starts_with(call->owner, "jax") ? w->now.jax_on_cpu : w->now.lazy_tensorflow;
    if (lazy && !strstr(call->name, "Session"))
        return result_of(w, call);
    return use_device(w, call, NULL, ROLE_USED, true);
}

static struct value go_lazy(struct walker *w, struct call *call)
{
    if (starts_with(call->owner, "tensorflow"))
        w->now.lazy_tensorflow = true;
    else if (call->count == 2 && same_string(known_text(&call->arguments[1].value), "cpu"))
        w->now.jax_on_cpu = true;
    return result_of(w, call);
}

/* CuPy's Device(n) calls nothing by itself, and whoever makes one goes on to use it. */
static struct value cupy_device(struct walker *w, struct call *call)
{
    if (call->count)
        add_ordinal(w, call->arguments[0].value, ROLE_SELECTED, call->at);
    start_cuda(w, FACT_USE, call->at, true);
    return result_of(w, call);
}

/* The keywords by which libraries take CUDA's numbers, or say how many GPUs they need. */
static void note_numbers(struct walker *w, const struct call *call, const char *keyword,
                         struct value value)
{
    bool is_number = value.kind == VALUE_NUMBER && value.number >= 0;
    bool lightning = mentions(call->owner, "lightning") && word_in(keyword, "devices gpus");
    if (is_number && (lightning || (starts_with(call->owner, "vllm") &&
                                    same_string(keyword, "tensor_parallel_size")))) {
        value.number--;
        if (value.number > 0 && !argument(call, -1, "distributed_executor_backend"))
            add_ordinal(w, value, ROLE_NAMED, call->at);
    } else if (is_number && word_in(keyword, "gpu_id device_id device_index gpu_device_id") &&
               call->owner[0] != '?' &&
               mentions(call->owner, "xgboost lightgbm faster_whisper ctranslate2")) {
        add_ordinal(w, value, ROLE_USED, call->at);
    } else if (value.kind == VALUE_LIST
                   ? lightning
                   : value.kind == VALUE_DICT && same_string(keyword, "device_map")) {
        size_t seen = 0;
        for (const struct slot *item = value.table->first; item && seen++ < LONGEST_LIST;
             item = item->next)
            if (item->value.kind == VALUE_NUMBER || is_gpu(&item->value) ||
                (item->value.marks & FROM_RANK))
                add_ordinal(w, ordinal_in(item->value), lightning ? ROLE_NAMED : ROLE_USED,
                            call->at);
    }
}

/* These join the other ranks by themselves, if a launcher started several. */
static struct value start_trainer(struct walker *w, struct call *call)
{
    if (w->facts->hints.ranks > 1)
        add_fact(w, FACT_RANKS, call->at)->likely = true;
    return likely_query(w, call);
}

static struct value onnx_session(struct walker *w, struct call *call)
{
    const struct value *providers = argument(call, 2, "providers");
    const struct slot *first =
        providers && providers->kind == VALUE_LIST ? providers->table->first : NULL;
    const char *name = first ? known_text(&first->value) : NULL;
    if (name && (starts_with(name, "CUDA") || starts_with(name, "Tensorrt")))
        start_cuda(w, FACT_USE, call->at, true);
    return result_of(w, call);
}

static struct value paddle_select(struct walker *w, struct call *call)
{
    const struct value *device = argument(call, 0, "device");
    if (device && is_gpu(device))
        return use_device(w, call, device, ROLE_SELECTED, false);
    return device && same_string(known_text(device), "gpu") ? use(w, call) : result_of(w, call);
}

struct value call_unknown(struct walker *w, struct call *call)
{
    bool torch = same_string(call->owner, "torch");
    bool only_describes = ends_with(call->name, "Config") || ends_with(call->name, "Namespace") ||
                          word_in(call->name, "set_defaults option Option Generator");
    bool sets_up = strcasestr(call->name, "setup") || strcasestr(call->name, "init") ||
                   strcasestr(call->name, "device") || strcasestr(call->name, "gpu");
    const struct value *device = NULL;
    for (size_t i = 0; i < call->count && !only_describes; i++) {
        const struct argument *given = &call->arguments[i];
        const struct value *value = &given->value;
        bool placed = given->keyword && word_in(given->keyword, "device map_location device_map");
        bool numbered = (torch || same_string(call->name, "pipeline")) &&
                        (value->kind == VALUE_NUMBER ? value->number >= 0 : value->marks & IS_RANK);
        start_loader(w, value, call->at);
        if (given->keyword)
            note_numbers(w, call, given->keyword, *value);
        w->facts->rank_handed_on |= (value->marks & IS_RANK) && sets_up;
        if (placed && (is_gpu(value) || numbered))
            device = value;
        else if (placed && same_string(known_text(value), "auto"))
            start_cuda(w, FACT_QUERY, call->at, true);
        else if (is_gpu(value) && strchr(value->text, ':'))
            add_ordinal(w, ordinal_in(*value), ROLE_NAMED, call->at);
        else if (!value->kind && placed)
            add_ordinal(w, *value, ROLE_NAMED, call->at);
    }
    if (device)
        return use_device(w, call, device, ROLE_USED, !starts_with(call->owner, "torch"));
    if (!((call->receiver.marks | call->callee.marks) & ON_GPU))
        return result_of(w, call);
    if (w->now.fork && !word_in(call->name, "size dim numel eval train share_memory"))
        add_fact(w, FACT_USE, call->at)->likely = true;
    return word_in(call->name, "cpu numpy item tolist get copy_to_host predict size")
               ? result_of(w, call)
               : on_gpu(w, call);
}

void note_import(struct walker *w, const char *module, struct span at)
{
    char package[32];
    size_t length = strcspn(module, ".");
    copy_string(package, length < sizeof package ? length + 1 : sizeof package, module);
    w->facts->uses_framework |= word_in(package, "torch tensorflow keras jax cupy numba pycuda "
                                                 "transformers vllm mxnet paddle ultralytics");
    w->facts->library_places_ranks |= word_in(
        package, "accelerate lightning pytorch_lightning deepspeed colossalai megatron ignite "
                 "composer ray mmengine detectron2 jax");
    if (word_in(module, "pycuda.autoinit pycuda.autoprimaryctx")) {
        add_ordinal(w, (struct value){.kind = VALUE_NONE}, ROLE_USED, at);
        start_cuda(w, FACT_USE, at, false);
    } else if (word_in(package, "bitsandbytes unsloth cudf cuml")) {
        start_cuda(w, FACT_QUERY, at, true);
    }
}

const struct api framework_api[] = {
    {"torch.cuda", "is_available", is_available},
    {"torch.accelerator", "is_available", is_available},
    {"torch.cuda", "device_count", torch_count},
    {"torch.accelerator", "device_count", torch_count},
    {"torch.cuda", "set_device device", select_device},
    {"torch.accelerator", "set_device_index", select_device},
    {"torch.cuda", "current_device", current_device},
    {"torch.cuda",
     "init get_device_name get_device_properties get_device_capability mem_get_info synchronize "
     "Stream current_stream default_stream is_bf16_supported get_rng_state cudart",
     inspect_device},
    {"torch.cuda", "FloatTensor HalfTensor DoubleTensor LongTensor IntTensor ByteTensor", allocate},
    {"torch.cuda", "get_arch_list", query},
    {"torch.cuda.amp", "GradScaler autocast", likely_query},
    {"torch.cuda", "*", result_of},
    {"torch._C", "_cuda_getDeviceCount _cuda_init", query},
    {"torch", "device set_default_device", name_device},
    {"torch.nn", "DataParallel DistributedDataParallel", data_parallel},
    {"transformers*", "TrainingArguments Seq2SeqTrainingArguments Trainer", start_trainer},
    {"accelerate*", "Accelerator PartialState", start_trainer},
    {"onnxruntime", "InferenceSession", onnx_session},
    {"paddle*", "set_device", paddle_select},
    {"faiss", "get_num_gpus", driver_count},
    {"faiss", "StandardGpuResources index_cpu_to_gpu index_cpu_to_all_gpus", likely_query},
    {"mxnet*", "num_gpus", driver_count},

    {"tensorflow.config", "list_physical_devices list_logical_devices get_visible_devices",
     list_devices},
    {"tensorflow.config", "set_visible_devices", tensorflow_select},
    {"tensorflow.test", "is_gpu_available", is_available},
    {"tensorflow*", "gpu_device_name list_local_devices MirroredStrategy", query},
    {"tensorflow", "device", name_device},
    {"tensorflow", "disable_eager_execution disable_v2_behavior placeholder Graph", go_lazy},
    {"tensorflow*",
     "Session InteractiveSession constant Variable zeros ones normal uniform matmul "
     "convert_to_tensor from_tensor_slices reduce_sum",
     compute},
    {"tensorflow.saved_model", "load", compute},
    {"keras*", "Sequential Model load_model get_session", compute},
    {"keras.applications", "*", compute},

    {"jax", "devices local_devices", list_devices},
    {"jax", "device_count local_device_count", driver_count},
    {"jax*", "default_backend get_backend process_index process_count", query},
    {"jax", "device_put", compute},
    {"jax.config", "update", go_lazy},
    {"jax.numpy", "dtype finfo iinfo set_printoptions vectorize", result_of},
    {"jax.numpy*", "*", compute},
    {"jax.random", "*", compute},

    {"cupy*", "getDeviceCount", driver_count},
    {"cupy*", "is_available", is_available},
    {"cupy*", "setDevice", select_device},
    {"cupy.cuda*", "Device", cupy_device},
    {"cupy.cuda*", "getDevice getDeviceProperties memGetInfo Stream Event", inspect_device},
    {"cupy.cuda*", "*", result_of},
    {"cupy",
     "ElementwiseKernel ReductionKernel RawKernel RawModule fuse memoize get_array_module dtype "
     "get_default_memory_pool get_default_pinned_memory_pool asnumpy",
     result_of},
    {"cupy*", "*", allocate},

    {"numba.cuda", "is_available", is_available},
    {"numba.cuda", "detect list_devices", query},
    {"numba.cuda", "select_device", select_device},
    {"numba.cuda",
     "kernel to_device device_array device_array_like pinned_array managed_array stream "
     "synchronize get_current_device current_context",
     allocate},

    {"pycuda.driver", "init", use},
    {"pycuda.driver.Device", "count", driver_count},
    {"pycuda.driver", "Device", select_device},
    {"pycuda*", "mem_alloc to_gpu SourceModule", allocate},

    {"*", "cudaGetDeviceCount", query},
    {"*", "cuInit", use},
    {"*", "cudaSetDevice", select_device},
    {"*", "cuda", call_cuda},
    {"*", "to", call_to},
    {"*", "pin_memory", use},
    {"*", "backward", likely_query},
    {0},
};

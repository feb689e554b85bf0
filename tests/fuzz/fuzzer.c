/* libFuzzer's entry. FUZZ_TARGET names the parser. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!fuzz(getenv("FUZZ_TARGET"), bytes, size))
        abort();
    return 0;
}

#include "ledger/site.h"

#include <stdlib.h>

int site_open(struct site *site, unsigned wanted, bool create_ledger, struct error *err)
{
    *site =
        (struct site){.observer = {.machine = calloc(1, sizeof(struct machine)), .wanted = wanted},
                      .ledger.fd = -1,
                      .fresh = true};
    if (!site->observer.machine)
        return FAIL_NO_MEMORY(err);
    char path[PATH_MAX];
    site->observer.policy = &site->policy;
    if (policy_read(&site->policy, policy_path(path), err) < 0 ||
        observer_look(&site->observer, err) < 0 ||
        grant_read(&site->grant, site->observer.machine, err) < 0)
        return -1;
    return ledger_open(&site->ledger, create_ledger, err);
}

void site_close(struct site *site)
{
    observer_close(&site->observer);
    free(site->observer.machine);
    site->observer.machine = NULL;
    grant_free(&site->grant);
    ledger_close(&site->ledger);
}

/* What a command knows of the machine and the ledger. */
#pragma once

#include "ledger/folder.h"
#include "machine/grant.h"
#include "machine/observer.h"

struct site {
    struct observer observer;
    struct policy policy;
    struct grant grant;
    struct ledger ledger;
    bool fresh; /* the snapshot is new enough to hand out devices by */
};

/* Looks once, and leaves NVML open. */
int site_open(struct site *site, unsigned wanted, bool create_ledger, struct error *err);
void site_close(struct site *site);

/* SPDX-License-Identifier: MIT */
/* A report gives a tag's name and its parent, not always in that tag's order. The ledger has paths.
 */
#ifndef CTL_PATHS_H
#define CTL_PATHS_H

#include "ctl/ledger/ledger.h"

/* Give a path to each of @tenant's tags that has none, if its ancestors are all known. */
void paths_fill_in(struct db *db, int64_t tenant);

#endif

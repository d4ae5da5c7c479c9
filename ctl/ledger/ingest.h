/* SPDX-License-Identifier: MIT */
/*
 * Writing reports to the ledger. Records are cumulative, and the ledger holds the totals that it
 * has billed, so a report that is lost, repeated or also taken by another collector changes
 * nothing.
 */
#ifndef CTL_INGEST_H
#define CTL_INGEST_H

#include "ctl/ledger/ledger.h"

/* One pass over one host. The caller sets the first four. */
struct ingest {
	struct db *db;
	int64_t interval; /* that is meant to lie between passes */
	int64_t asked;	  /* when the host described itself */
	bool final;	  /* every tenant was off by then */
	const struct pmuv_op_host *host;
	int64_t run;
	uint64_t durable; /* the sequence number to acknowledge */
};

/* @host stays in use, and its texts and those of @tenants end in NUL. */
bool ingest_begin(struct ingest *ingest, const struct pmuv_op_host *host,
		  const struct pmuv_op_tenant *tenants, GError **error);

/* @report is untrusted, and has @size bytes. It is written whole or not at all. */
bool ingest_report(struct ingest *ingest, const struct pmuv_op_report *report, size_t size,
		   int64_t now, GError **error);

#endif

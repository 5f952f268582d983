/* Sums samples by site: the nearest line of the user's own code, and what the thread did there. */
#pragma once

#include "table/rows.h"

typedef struct SiteTable SiteTable;

SiteTable *site_table_new(const Selection *selection);
void site_table_free(SiteTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteTable, site_table_free)

/* `mutex` is NO_WAIT, or else the mutex that the sample's thread held, which makes its row a
 * ROW_HOLDER. */
void site_table_add(SiteTable *table, const ProfileSample *sample, uint32_t mutex, Cost cost);

/* In no order, and without thresholds. A row's stack is the most expensive that it sums. */
Rows *site_table_rows(const SiteTable *table);

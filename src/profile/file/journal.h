/* Keeps a commit's rollback journal at the end of the profile itself, while the commit lasts.
 *
 * SQLite changes pages in place, so a file whose writer is killed meanwhile is of use only with its
 * journal. Kept in a side file, that would be left behind by whoever copies the profile. SQLite
 * ignores what follows a database's last page. docs/format.md has the layout. */
#pragma once

#include "profile/file/sql.h"

/* Call it just before COMMIT, on a connection whose journal is in memory, with a descriptor of its
 * file. It also reserves the room for the commit's new pages. Returns 0 or an errno. */
int journal_append(sqlite3 *db, int fd);

/* Call it once the transaction has been committed or rolled back. Returns 0 or an errno. */
int journal_remove(sqlite3 *db, int fd);

/* The journal at the end of the file of `db`, which is in a read transaction; NULL if it has none.
 * Sets `start` to its offset. Free it. */
GBytes *journal_find(sqlite3 *db, int64_t *start);

/* A short, printable name for each function of a profile; no two are the same. */
#pragma once

#include "profile/profile.h"

typedef struct Names Names;

Names *names_new(bool unicode);
/* Distinct names that are not shortened. */
Names *names_new_whole(void);
void names_free(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_free)

/* Takes in the functions that `profile` has gained. Earlier names may change, to stay distinct. */
void names_update(Names *names, const Profile *profile);

/* Valid until the next update. */
const char *names_get(const Names *names, uint32_t function);

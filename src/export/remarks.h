/* What an exported file says about itself, so that its caveats travel with it. */
#pragma once

#include "analysis/selection.h"

/* Lines of printable text, and then NULL. Free with g_strfreev. */
char **remarks_new(const Selection *selection);

#include "tui/widgets/axis.h"

#include <math.h>

#include "text/text.h"

/* The decimals of a second that tell one slice from the next. */
static int time_digits(Slicing slicing)
{
	double slice_s = (double)(slicing.to_ns - slicing.from_ns) / slicing.count / 1e9;

	return (int)CLAMP(ceil(-log10(slice_s)), 0, 6);
}

char *axis_format(Slicing slicing, uint32_t slice)
{
	return g_strdup_printf("%.*f s", time_digits(slicing),
	                       (double)slicing_start(slicing, slice) / 1e9);
}

int64_t axis_round(Slicing slicing, uint32_t slice)
{
	double unit_ns = pow(10, 9 - time_digits(slicing));

	return llround(round((double)slicing_start(slicing, slice) / unit_ns) * unit_ns);
}

void axis_draw(Slicing slicing, Rect line)
{
	draw_fill(line, STYLE_HEADING);
	for (uint32_t i = 0; i < slicing.count; i += TICK_SPACING) {
		g_autofree char *time = axis_format(slicing, i);
		g_autofree char *tick = g_strconcat("|", time, NULL);
		if ((int)i + text_width(tick) <= line.width)
			draw_text(line.y, line.x + (int)i, line.width, STYLE_HEADING, tick);
	}
}

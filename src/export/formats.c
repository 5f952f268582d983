#include "export/formats.h"

#include "export/writers.h"

const ExportFormat export_formats[] = {
	{ "folded", ".folded", .write = folded_write },
	{ "pprof", ".pb.gz", .write = pprof_write, .is_binary = true },
	{ "speedscope", ".speedscope.json", .write = speedscope_write },
	{ "callgrind", ".callgrind", .write = callgrind_write },
	{ "dot", ".dot", .draw = dot_draw, .is_call_graph = true },
	{ "svg", ".svg", .draw = svg_draw },
	{ .name = NULL },
};

void export_write(FILE *out, const ExportFormat *format, const Selection *selection,
                  const GraphLimits *limits)
{
	g_autoptr(Chart) chart = format->draw ? chart_of_selection(selection, limits) : NULL;

	if (format->draw)
		format->draw(out, chart);
	else
		format->write(out, selection);
}

void export_write_comparison(FILE *out, const ExportFormat *format, const Comparison *comparison,
                             const GraphLimits *limits)
{
	g_autoptr(Chart) chart = chart_of_comparison(comparison, limits);

	format->draw(out, chart);
}

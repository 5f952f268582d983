#include "lang/julia/statements.h"

#include "os/memory_pieces.h"

enum { KEPT_SPANS = 64 };

/* Readings in a row that were equal. */
typedef struct {
	JuliaStatement statement;
	int64_t from_ns, until_ns;
} Span;

struct JuliaStatements {
	uint64_t file_variable, line_variable;
	GMutex lock;
	Span spans[KEPT_SPANS]; /* a ring */
	size_t newest;
};

JuliaStatements *julia_statements_new(uint64_t file_variable, uint64_t line_variable)
{
	JuliaStatements *statements = g_new0(JuliaStatements, 1);

	statements->file_variable = file_variable;
	statements->line_variable = line_variable;
	g_mutex_init(&statements->lock);
	return statements;
}

void julia_statements_free(JuliaStatements *statements)
{
	if (statements)
		g_mutex_clear(&statements->lock);
	g_free(statements);
}

JuliaStatement julia_statements_read(JuliaStatements *statements, pid_t tid, int64_t now_ns)
{
	JuliaStatement read = { 0 };
	MemoryPiece pieces[] = { { statements->file_variable, &read.file, .size = sizeof read.file },
		                     { statements->line_variable, &read.line, .size = sizeof read.line } };

	memory_read_pieces(tid, pieces, G_N_ELEMENTS(pieces));
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&statements->lock);
	const JuliaStatement *last = &statements->spans[statements->newest].statement;

	if (last->file != read.file || last->line != read.line) {
		statements->newest = (statements->newest + 1) % KEPT_SPANS;
		statements->spans[statements->newest] = (Span){ read, .from_ns = now_ns };
	}
	statements->spans[statements->newest].until_ns = now_ns;
	return read;
}

JuliaStatement julia_statements_at(JuliaStatements *statements, int64_t time_ns,
                                   bool is_still_running)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&statements->lock);

	for (size_t i = 0; i < KEPT_SPANS; i++) {
		const Span *before = &statements->spans[i],
		           *span = &statements->spans[(i + 1) % KEPT_SPANS];
		bool reaches_back = is_still_running && before->statement.file == span->statement.file;

		if ((reaches_back ? before->until_ns < time_ns : span->from_ns <= time_ns) &&
		    time_ns <= span->until_ns)
			return span->statement;
	}
	return (JuliaStatement){ 0 };
}

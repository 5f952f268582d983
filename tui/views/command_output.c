/* The Output tab: what a command under --live has written, and a line to type to the command. */
#include "tui/terminal/transcript.h"
#include "tui/views/views.h"
#include "tui/widgets/prompt.h"

typedef struct {
	Transcript *transcript;
	Prompt input;
	CommandState state;
	bool refused; /* the last line that was typed did not fit in the terminal's input */
} CommandOutputState;

static bool output_poll(View *view)
{
	CommandOutputState *output = view->state;
	Control *control = view->model->control;
	CommandState earlier = output->state;

	output->state = control->command_state(control);
	return transcript_fetch(output->transcript, control) || output->state != earlier;
}

static Rows *output_rows(View *view)
{
	const Transcript *transcript = ((const CommandOutputState *)view->state)->transcript;
	Rows *rows = rows_new();

	for (uint64_t line = transcript_first(transcript); line < transcript_end(transcript); line++)
		rows_append(rows, (Row){ .key = line, .kind = ROW_OTHER });
	return rows;
}

static char *output_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return transcript_line(((const CommandOutputState *)view->state)->transcript, row->key);
}

static uint32_t output_default_row(const View *view)
{
	return list_length(&view->list) - 1;
}

static bool output_handle(View *view, Action action)
{
	CommandOutputState *output = view->state;

	if (action == ACTION_OPEN && output->state != COMMAND_ENDED)
		prompt_begin(&output->input, "Input: ", "");
	else if (action != ACTION_LAST)
		return false;
	output->refused = false;
	view_reset_selection(view);
	return true;
}

static bool output_handle_typing(View *view, KeyEvent key)
{
	CommandOutputState *output = view->state;
	Control *control = view->model->control;

	if (!output->input.label)
		return false;
	PromptEvent event = prompt_type(&output->input, key);
	if (event == PROMPT_ACCEPTED)
		output->refused =
		    !control->write_input(control, g_string_append_c(output->input.text, '\n')->str);
	return event != PROMPT_LEFT;
}

static char *output_describe(const View *view)
{
	const CommandOutputState *output = view->state;

	if (output->input.label) {
		g_autofree char *line = g_strconcat(
		    output->input.label,
		    output->state == COMMAND_HIDES_INPUT ? "(hidden) " : output->input.text->str, "_",
		    NULL);
		return draw_fit_end(line, view->width - 2);
	}
	if (output->refused)
		return g_strdup("The command has not read its earlier input, so that line did not fit.");
	return g_strconcat(output->state == COMMAND_ENDED ? "The command has ended. " : "",
	                   transcript_first(output->transcript) ? "Earlier output was not kept." : "",
	                   NULL);
}

static void *output_new(const View *view G_GNUC_UNUSED)
{
	CommandOutputState output = { .transcript = transcript_new(),
		                          .input.text = g_string_new(NULL) };

	return g_memdup2(&output, sizeof output);
}

static void output_free(void *state)
{
	CommandOutputState *output = state;

	transcript_free(output->transcript);
	g_string_free(output->input.text, TRUE);
	g_free(output);
}

static bool output_is_available(const BrowserModel *model)
{
	return model->control->read_output != NULL;
}

const ViewType command_output_view = {
	.scrolls_sideways = true,
	.if_empty = "The command has written nothing yet.",
	.hints = { { ACTION_OPEN, "type a line" }, { ACTION_LAST, "follow" } },
	.is_available = output_is_available,
	.rows = output_rows,
	.label = output_label,
	.poll = output_poll,
	.default_row = output_default_row,
	.handle = output_handle,
	.handle_typing = output_handle_typing,
	.describe = output_describe,
	.new_state = output_new,
	.free_state = output_free,
};

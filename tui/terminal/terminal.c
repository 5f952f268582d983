#include "tui/terminal/terminal.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "tui/terminal/draw.h"

enum { ESCAPE_DELAY_MS = 25, MOUSE_QUEUE_MAX = 8 };

/* Signals that kill the program. Those that ask it to end, such as SIGINT, come through Control. */
static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT, SIGTRAP, SIGSYS,
	                                 SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXCPU, SIGXFSZ };

struct Terminal {
	SCREEN *screen; /* NULL until the job is first in the foreground */
	bool hung_up;
	struct termios our_modes;
	sigset_t earlier_mask;
	/* Curses makes one key of mouse events that come together, and gives the latest first. */
	MEVENT mouse_queue[MOUSE_QUEUE_MAX];
	int mouse_count;
};

/* What the signal handlers need. */
static struct {
	volatile sig_atomic_t taken, continued;
	struct termios shell_modes;
	char leave[256];
	struct sigaction earlier[NSIG];
} signal_state;

static void on_fatal_signal(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	bool recurs = info->si_code > 0 && (number == SIGSEGV || number == SIGBUS);

	if (signal_state.taken) {
		ssize_t written G_GNUC_UNUSED =
		    write(STDOUT_FILENO, signal_state.leave, strlen(signal_state.leave));
		tcsetattr(STDOUT_FILENO, TCSANOW, &signal_state.shell_modes);
	}
	sigaction(number, &signal_state.earlier[number], NULL);
	if (!recurs)
		raise(number);
}

static void on_continue(int number G_GNUC_UNUSED)
{
	signal_state.continued = true;
}

static void catch_signals(void)
{
	struct sigaction fatal = { .sa_sigaction = on_fatal_signal,
		                       .sa_flags = SA_SIGINFO | SA_ONSTACK };
	struct sigaction resume = { .sa_handler = on_continue, .sa_flags = SA_RESTART };

	sigfillset(&fatal.sa_mask);
	sigaction(SIGCONT, &resume, &signal_state.earlier[SIGCONT]);
	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++) {
		int number = fatal_signals[i];
		sigaction(number, NULL, &signal_state.earlier[number]);
		/* A signal that has a handler is in use, except that a crash reporter may handle SIGSEGV
		 * and SIGBUS. */
		if (signal_state.earlier[number].sa_handler == SIG_DFL || number == SIGSEGV ||
		    number == SIGBUS)
			sigaction(number, &fatal, NULL);
	}
}

static void uncatch_signals(void)
{
	sigaction(SIGCONT, &signal_state.earlier[SIGCONT], NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++) {
		struct sigaction current;
		sigaction(fatal_signals[i], NULL, &current);
		if (current.sa_sigaction == on_fatal_signal)
			sigaction(fatal_signals[i], &signal_state.earlier[fatal_signals[i]], NULL);
	}
}

bool terminal_check(GError **error)
{
	const char *type = g_getenv("TERM");
	g_autofree char *fault = NULL;
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		fault = g_strdup("needs a terminal for its input and output");
	} else if (!type || !*type) {
		fault = g_strdup("needs TERM to name the type of terminal");
	} else if (setupterm(type, STDOUT_FILENO, &status) != OK) {
		fault = g_strdup_printf("does not know the terminal '%s' (try TERM=xterm)", type);
	} else {
		if (!tigetstr("cup"))
			fault = g_strdup_printf("cannot move the cursor on the terminal '%s'", type);
		del_curterm(cur_term);
	}
	if (fault)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		            "the browser %s; `cgattach report` prints the profile instead", fault);
	return !fault;
}

Terminal *terminal_new(void)
{
	Terminal *terminal = g_new0(Terminal, 1);
	sigset_t job_control;

	/* The shell can take the terminal at any moment. Unless these signals are blocked, curses would
	 * then retry its call for ever. */
	sigemptyset(&job_control);
	sigaddset(&job_control, SIGTTOU);
	sigaddset(&job_control, SIGTTIN);
	pthread_sigmask(SIG_BLOCK, &job_control, &terminal->earlier_mask);
	catch_signals();
	return terminal;
}

void terminal_free(Terminal *terminal)
{
	if (!terminal)
		return;
	terminal_release(terminal);
	if (terminal->screen)
		delscreen(terminal->screen);
	uncatch_signals();
	pthread_sigmask(SIG_SETMASK, &terminal->earlier_mask, NULL);
	g_free(terminal);
}

static void compose_leave_sequence(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	/* No capability turns the mouse off; these are the modes that curses turns on. */
	g_strlcpy(signal_state.leave, has_mouse() ? "\033[?1000l\033[?1006l" : "",
	          sizeof signal_state.leave);
	for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
		const char *sequence = tigetstr(capabilities[i]);
		g_autofree char *unpadded = g_strdup(sequence ? sequence : "");
		char *padding = strstr(unpadded, "$<");
		if (padding)
			*padding = '\0';
		g_strlcat(signal_state.leave, unpadded, sizeof signal_state.leave);
	}
}

static bool start_curses(Terminal *terminal)
{
	terminal->screen = newterm(NULL, stdout, stdin);
	if (!terminal->screen)
		return false;
	mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
	mouseinterval(0);
	compose_leave_sequence();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	draw_start();
	/* Until it has once left the terminal and come back, curses writes at every move of the cursor,
	 * and a slow terminal shows screens half drawn. */
	endwin();
	doupdate();
	return true;
}

static bool take(Terminal *terminal)
{
	tcgetattr(STDOUT_FILENO, &signal_state.shell_modes);
	signal_state.taken = true;
	if (terminal->screen) {
		def_shell_mode();
		clearok(curscr, TRUE);
		doupdate();
	} else if (!start_curses(terminal)) {
		signal_state.taken = false;
	}
	tcgetattr(STDOUT_FILENO, &terminal->our_modes);
	return signal_state.taken;
}

static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

void terminal_release(Terminal *terminal)
{
	struct termios modes;

	if (!signal_state.taken)
		return;
	/* If the shell has already taken the terminal, keep the modes that the shell has set. */
	bool keep_modes = in_background() && tcgetattr(STDOUT_FILENO, &modes) == 0 &&
	                  (modes.c_lflag != terminal->our_modes.c_lflag ||
	                   modes.c_iflag != terminal->our_modes.c_iflag);
	endwin();
	if (keep_modes)
		tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
	signal_state.taken = false;
}

TerminalState terminal_update(Terminal *terminal)
{
	struct winsize size;

	if (terminal->hung_up || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
		return TERMINAL_GONE;
	/* SIGSTOP cannot be caught, so after SIGCONT assume that the shell has used the terminal. */
	if (signal_state.continued || in_background()) {
		signal_state.continued = false;
		terminal_release(terminal);
	}
	if (in_background())
		return TERMINAL_BACKGROUND;
	bool was_taken = signal_state.taken;
	if (!was_taken && !take(terminal))
		return TERMINAL_GONE;
	/* The size is read on every update, because SIGWINCH may go to any thread. */
	if (size.ws_row == 0 || size.ws_col == 0 || !is_term_resized(size.ws_row, size.ws_col))
		return was_taken ? TERMINAL_UNCHANGED : TERMINAL_REDRAW;
	resize_term(size.ws_row, size.ws_col);
	/* Curses sets the scrolling region on taking the terminal, perhaps just as the size changed. */
	if (tigetstr("csr")) {
		putp(tiparm(tigetstr("csr"), 0, size.ws_row - 1));
		fflush(stdout);
	}
	clearok(curscr, TRUE);
	return TERMINAL_REDRAW;
}

void terminal_wait(Terminal *terminal, int wake_fd, int timeout_ms)
{
	struct pollfd fds[] = { { STDIN_FILENO, signal_state.taken ? POLLIN : 0, 0 },
		                    { wake_fd, POLLIN, 0 } };

	if (poll(fds, G_N_ELEMENTS(fds), timeout_ms) > 0 &&
	    fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		terminal->hung_up = true;
}

static MouseEvent mouse_of(MEVENT event)
{
	static const mmask_t masks[] = { [MOUSE_PRESS] = BUTTON1_PRESSED,
		                             [MOUSE_RELEASE] = BUTTON1_RELEASED,
		                             [MOUSE_WHEEL_UP] = BUTTON4_PRESSED,
		                             [MOUSE_WHEEL_DOWN] = BUTTON5_PRESSED };
	for (MouseEventKind kind = MOUSE_PRESS; kind < G_N_ELEMENTS(masks); kind++)
		if (event.bstate & masks[kind])
			return (MouseEvent){ kind, event.x, event.y };
	return (MouseEvent){ .kind = MOUSE_NONE };
}

bool terminal_read_key(Terminal *terminal, KeyEvent *key)
{
	wint_t code = KEY_MOUSE;
	int kind = !signal_state.taken         ? ERR
	           : terminal->mouse_count > 0 ? KEY_CODE_YES
	                                       : get_wch(&code);

	if (kind == ERR)
		return false;
	*key = (KeyEvent){ .code = code, .special = kind == KEY_CODE_YES };
	if (!key->special || code != KEY_MOUSE)
		return true;
	if (terminal->mouse_count == 0)
		while (terminal->mouse_count < MOUSE_QUEUE_MAX &&
		       getmouse(&terminal->mouse_queue[terminal->mouse_count]) == OK)
			terminal->mouse_count++;
	if (terminal->mouse_count > 0)
		key->mouse = mouse_of(terminal->mouse_queue[--terminal->mouse_count]);
	return true;
}

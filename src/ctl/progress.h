/* SPDX-License-Identifier: MIT */
/* Long work: its line on the terminal, its steps, and Ctrl-C. */
#ifndef PAGEFSCTL_PROGRESS_H
#define PAGEFSCTL_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/*
 * From here on, a signal to end only makes progress_interrupted() true. A shell
 * starts a background job with SIGINT ignored, though a script may send it one.
 */
void progress_catch_signals(bool even_sigint_if_ignored);

/* That, and the line. */
void progress_start(const char *verb);
bool progress_interrupted(void);
int progress_signal(void);
/* Erases the line, and ends the program by the signal if one came. */
void progress_end(void);

/* Lets a cleanup run after Ctrl-C. The signal still counts at the end. */
void progress_clean_up(void);

void progress_set_total(uint64_t bytes);
void progress_add_file(void);
void progress_erase(void);

/* The bytes to ask for at once. Call progress_step_done() after each step. */
uint64_t progress_step(void);
void progress_step_done(uint64_t bytes);

#endif

/* A file that another process appends to, as that process sees it. If it writes through glibc's
 * stdio, its newest bytes can wait in its buffer until it exits; they are read from its memory. */
#pragma once

#include "os/procfs.h"

typedef struct BufferedFile BufferedFile;

/* Takes over `fd`. `streams` is the address of _IO_list_all in process `writer`, or 0. */
BufferedFile *buffered_file_new(int fd, pid_t writer, uint64_t streams);
void buffered_file_free(BufferedFile *file);

/* Takes in what was written since the last call, and gives the file's status. False if the writer
 * was using its buffer, so that the newest bytes may be missing. */
bool buffered_file_refresh(BufferedFile *file, struct stat *status);

/* Both go by the last refresh. A read fails unless all of the bytes are there. */
uint64_t buffered_file_size(const BufferedFile *file);
bool buffered_file_read(BufferedFile *file, uint64_t offset, void *bytes, size_t size);

/* Writes gzip data to a stream. The caller checks the stream for errors. */
#pragma once

#include <stdio.h>

typedef struct Gzip Gzip;

Gzip *gzip_open(FILE *out);
/* At most 4 GiB at a time. */
void gzip_write(Gzip *gzip, const void *bytes, size_t size);
/* Writes the end and frees `gzip`. The stream stays open. */
void gzip_close(Gzip *gzip);

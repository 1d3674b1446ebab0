// SPDX-License-Identifier: GPL-2.0
/*
 * Names and messages. Others choose the names of tasks, cgroups and files, so no text
 * is written as it is.
 */
#include <stdarg.h>

#include "affinectl.h"

void print_escaped(FILE *file, const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		fprintf(file, *c == '\\' ? "\\\\" : *c < ' ' || *c > '~' ? "\\x%02x" : "%c", *c);
}

/* What print_escaped() writes, quoted for Prometheus. Different names stay different. */
void print_label_value(const char *text)
{
	putchar('"');
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		printf(*c == '\\' ? "\\\\\\\\" : *c == '"' ? "\\\"" :
		       *c < ' ' || *c > '~' ? "\\\\x%02x" : "%c", *c);
	putchar('"');
}

/* Decode the UTF-8 at *@text and step over it. A bad byte gives U+FFFD. */
static unsigned int next_char(const unsigned char **text)
{
	static const unsigned int least[] = { 0, 0x80, 0x800, 0x10000 };
	const unsigned char *c = (*text)++;
	int extra = (*c >= 0xc0) + (*c >= 0xe0) + (*c >= 0xf0);
	unsigned int code = *c & (0x3f >> extra);

	if (*c < 0x80)
		return *c;
	if (!extra || *c > 0xf4)
		return 0xfffd;

	for (int i = 1; i <= extra; i++) {
		if ((c[i] & 0xc0) != 0x80)
			return 0xfffd;
		code = code << 6 | (c[i] & 0x3f);
	}

	if (code < least[extra] || code > 0x10ffff || (code & ~0x7ff) == 0xd800)
		return 0xfffd;

	*text += extra;
	return code;
}

void print_json_string(const char *text)
{
	const unsigned char *at = (const unsigned char *)text;

	putchar('"');
	while (*at) {
		unsigned int code = next_char(&at);

		if (code >= 0x10000)
			printf("\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
		else if (code < ' ' || code > '~')
			printf("\\u%04x", code);
		else
			printf(code == '"' || code == '\\' ? "\\%c" : "%c", code);
	}
	putchar('"');
}

static __printf(1, 0) void print_message(const char *fmt, va_list ap)
{
	char text[2 * PATH_MAX];

	vsnprintf(text, sizeof(text), fmt, ap);
	fputs("affinectl: ", stderr);
	print_escaped(stderr, text);
	fputc('\n', stderr);
}

void complain(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	print_message(fmt, ap);
	va_end(ap);
}

void die(int status, const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	print_message(fmt, ap);
	va_end(ap);

	exit(status);
}

void usage_error(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	print_message(fmt, ap);
	va_end(ap);

	fputs("Try 'affinectl --help' for more information.\n", stderr);
	exit(EXIT_USAGE);
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		die(1, "write error: %m");
}

void *checked(void *allocated)
{
	if (!allocated)
		die(1, "%m");
	return allocated;
}

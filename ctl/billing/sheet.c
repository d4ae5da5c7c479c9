// SPDX-License-Identifier: MIT
#include "ctl/billing/sheet.h"

#include <csv.h>
#include <errno.h>

#define SHEET_MAX_COLUMNS 1024

struct sheet_reader {
	struct sheet *sheet;
	const char *const *required;
	const char *missing; /* from the row that came nearest to being the header */
	unsigned int nearest, nearest_line;
	unsigned int line, row_line;
	GPtrArray *cells;
};

bool sheet_fail(const struct sheet *sheet, unsigned int line, GError **error, const char *format,
		...)
{
	g_autofree char *cause = NULL;
	va_list arguments;

	va_start(arguments, format);
	cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return ctl_error(error, "%s:%u: %s", sheet->name, line, cause);
}

GString *sheet_load(const char *path, size_t limit, GError **error)
{
	FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "re");
	g_autoptr(GString) bytes = g_string_new(NULL);
	char piece[4096];
	size_t size;
	int cause;

	while (file && bytes->len <= limit && (size = fread(piece, 1, sizeof(piece), file)))
		g_string_append_len(bytes, piece, (gssize)size);
	cause = !file || ferror(file) ? errno : 0;
	if (file && file != stdin)
		fclose(file);
	if (cause)
		ctl_error(error, "%s: %s", path, g_strerror(cause));
	else if (bytes->len > limit)
		ctl_error(error, "%s: the file is too large: the limit is %zu MiB", path,
			  limit >> 20);
	else
		return g_steal_pointer(&bytes);
	return NULL;
}

static const char *sheet_encoding(const GString *bytes)
{
	const uint8_t *start = (const uint8_t *)bytes->str;

	if (bytes->len >= 2 && ((start[0] == 0xff && start[1] == 0xfe) || !start[1]))
		return "UTF-16LE";
	if (bytes->len >= 2 && ((start[0] == 0xfe && start[1] == 0xff) || !start[0]))
		return "UTF-16BE";
	return g_utf8_validate_len(bytes->str, bytes->len, NULL) ? "UTF-8" : "WINDOWS-1252";
}

static GString *sheet_decode(const GString *bytes)
{
	static const char *const changes[][2] = {
		{ "\ufeff", "" }, { "\u00a0", " " }, { "\u202f", " " },
		{ "\r\n", "\n" }, { "\r", "\n" },
	};
	gsize size;
	g_autofree char *text = g_convert(bytes->str, (gssize)bytes->len, "UTF-8",
					  sheet_encoding(bytes), NULL, &size, NULL);

	if (!text || strlen(text) != size)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		g_autoptr(GRegex) pattern = g_regex_new(changes[i][0], 0, 0, NULL);
		g_autofree char *old = text;

		text = g_regex_replace_literal(pattern, old, -1, 0, changes[i][1], 0, NULL);
	}
	return g_string_new(text);
}

static int sheet_find(const GPtrArray *cells, const char *name)
{
	for (unsigned int i = 0; i < cells->len; i++)
		if (!g_ascii_strcasecmp(cells->pdata[i], name))
			return (int)i;
	return -1;
}

int sheet_column(const struct sheet *sheet, const char *name)
{
	return sheet_find(sheet->header.cells, name);
}

const char *sheet_cell(const struct sheet_row *row, int column)
{
	return (unsigned int)column < row->cells->len ? row->cells->pdata[column] : "";
}

static void sheet_on_cell(void *text, size_t size, void *argument)
{
	struct sheet_reader *reader = argument;

	if (!reader->cells)
		reader->cells = g_ptr_array_new_with_free_func(g_free);
	if (reader->cells->len < SHEET_MAX_COLUMNS)
		g_ptr_array_add(reader->cells, g_strstrip(g_strndup(size ? text : "", size)));
}

static bool sheet_is_header(struct sheet_reader *reader, const struct sheet_row *row)
{
	const char *missing = NULL;
	unsigned int found = 0;

	for (const char *const *name = reader->required; *name; name++) {
		if (sheet_find(row->cells, *name) >= 0)
			found++;
		else if (!missing)
			missing = *name;
	}
	if (found > reader->nearest) {
		reader->nearest = found;
		reader->nearest_line = row->line;
		reader->missing = missing;
	}
	return !missing;
}

static void sheet_on_row(int terminator, void *argument)
{
	struct sheet_reader *reader = argument;
	struct sheet_row row = { reader->row_line, g_steal_pointer(&reader->cells) };
	struct sheet *sheet = reader->sheet;

	(void)terminator;
	reader->row_line = reader->line + 1;
	if (!row.cells)
		return;
	while (row.cells->len && !*(char *)row.cells->pdata[row.cells->len - 1])
		g_ptr_array_set_size(row.cells, (int)row.cells->len - 1);
	if (!sheet->header.cells && sheet_is_header(reader, &row))
		sheet->header = row;
	else if (sheet->header.cells && row.cells->len && *sheet_cell(&row, 0) != '#')
		g_array_append_val(sheet->rows, row);
	else
		g_ptr_array_unref(row.cells);
}

/* Returns false if a quotation is left open. A line at a time, as libcsv does not count them. */
static bool sheet_read(struct sheet_reader *reader, const char *text)
{
	struct csv_parser parser;
	bool closed;

	csv_init(&parser, CSV_REPALL_NL);
	csv_set_delim(&parser, (unsigned char)reader->sheet->separator);
	reader->row_line = 1;
	for (reader->line = 1; *text; reader->line++) {
		size_t length = strcspn(text, "\n");

		csv_parse(&parser, text, length, sheet_on_cell, sheet_on_row, reader);
		csv_parse(&parser, "\n", 1, sheet_on_cell, sheet_on_row, reader);
		text += length + !!text[length];
	}
	closed = reader->row_line == reader->line;
	g_clear_pointer(&reader->cells, g_ptr_array_unref);
	csv_free(&parser);
	return closed;
}

static bool sheet_check_shape(const struct sheet *sheet, GError **error)
{
	const GPtrArray *names = sheet->header.cells;

	for (unsigned int i = 0; i < names->len; i++)
		if (*(char *)names->pdata[i] && sheet_find(names, names->pdata[i]) != (int)i)
			return sheet_fail(sheet, sheet->header.line, error,
					  "there are two columns '%.40s'", (char *)names->pdata[i]);
	for (unsigned int i = 0; i < sheet->rows->len; i++) {
		const struct sheet_row *row = &g_array_index(sheet->rows, struct sheet_row, i);

		if (row->cells->len > names->len)
			return sheet_fail(
				sheet, row->line, error,
				"the row has %u cells, but the header only %u: quote any number that has a '%c' in it",
				row->cells->len, names->len, sheet->separator);
	}
	return true;
}

static bool sheet_fill(struct sheet *sheet, const char *text, const char *const *required,
		       GError **error)
{
	struct sheet_reader reader = {
		.sheet = sheet, .required = required, .missing = *required, .nearest_line = 1
	};
	g_autofree char *names = g_strjoinv(",", (char **)required);

	for (const char *separator = ",;\t|"; *separator; separator++) {
		bool closed;

		sheet->separator = *separator;
		closed = sheet_read(&reader, text);
		if (sheet->header.cells && !closed)
			return sheet_fail(sheet, reader.row_line, error,
					  "a quotation mark is never closed");
		if (sheet->header.cells)
			return sheet_check_shape(sheet, error);
	}
	return sheet_fail(sheet, reader.nearest_line, error,
			  "there is no column '%s': a header row must have %s", reader.missing,
			  names);
}

static void sheet_clear_row(void *row)
{
	g_clear_pointer(&((struct sheet_row *)row)->cells, g_ptr_array_unref);
}

struct sheet *sheet_parse(const char *name, const GString *bytes, const char *const *required,
			  GError **error)
{
	g_autoptr(GString) text = sheet_decode(bytes);
	struct sheet *sheet = g_new0(struct sheet, 1);

	sheet->name = name;
	sheet->rows = g_array_new(false, false, sizeof(struct sheet_row));
	g_array_set_clear_func(sheet->rows, sheet_clear_row);
	if (text ? sheet_fill(sheet, text->str, required, error) :
		   sheet_fail(sheet, 1, error, "this is not text: save it as CSV"))
		return sheet;
	sheet_free(sheet);
	return NULL;
}

void sheet_free(struct sheet *sheet)
{
	sheet_clear_row(&sheet->header);
	g_array_unref(sheet->rows);
	g_free(sheet);
}

// SPDX-License-Identifier: MIT
/* GLib gives up its old table of interned strings on purpose, each time that it outgrows one. */
#include <glib.h>
#include <sanitizer/lsan_interface.h>

const char *g_intern_string(const char *string)
{
	GQuark quark;

	__lsan_disable();
	quark = g_quark_from_string(string);
	__lsan_enable();
	return g_quark_to_string(quark);
}

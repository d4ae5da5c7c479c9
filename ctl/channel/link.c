// SPDX-License-Identifier: MIT
#include "ctl/channel/link.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define LINK_PATIENCE	30  /* seconds */
#define LINK_RESEND_MS	500 /* of silence */
#define LINK_TCP_PREFIX "tcp:"

void link_init(struct link *link, const char *address, int fd)
{
	link->address = address;
	link->fd = fd;
	link->patience = LINK_PATIENCE;
	link->next_id = g_random_int();
	link->decoder = frame_decoder(&link->received.wire, sizeof(link->received.wire));
	link->start = link->end = 0;
}

void link_close(struct link *link)
{
	if (link->fd >= 0)
		close(link->fd);
	link->fd = -1;
	link->start = link->end = 0;
}

bool link_unix_address(struct sockaddr_un *address, const char *path, GError **error)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (g_strlcpy(address->sun_path, path, sizeof(address->sun_path)) <
	    sizeof(address->sun_path))
		return true;
	return ctl_error(error, "%s: too long for a socket: the limit is %zu bytes", path,
			 sizeof(address->sun_path) - 1);
}

static bool link_fail(struct link *link, const char *cause, GError **error)
{
	link_close(link);
	return ctl_error(error, "%s: %s", link->address, cause);
}

static bool link_connect_socket(struct link *link, const void *address, socklen_t size)
{
	struct timeval timeout = { .tv_sec = link->patience };

	link_close(link);
	link->fd = socket(*(const sa_family_t *)address, SOCK_STREAM | SOCK_CLOEXEC, 0);
	return link->fd >= 0 &&
	       !setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) &&
	       !connect(link->fd, address, size);
}

static bool link_connect_tcp(struct link *link, GError **error)
{
	g_autofree char *host = g_strdup(link->address + strlen(LINK_TCP_PREFIX));
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found, *next;
	char *port = strrchr(host, ':');
	int result;

	if (!port)
		return link_fail(link, "expected tcp:HOST:PORT", error);
	*port++ = '\0';
	result = getaddrinfo(host, port, &hints, &found);
	if (result)
		return link_fail(link, gai_strerror(result), error);
	for (next = found; next && !link_connect_socket(link, next->ai_addr, next->ai_addrlen);)
		next = next->ai_next;
	freeaddrinfo(found);
	return next || link_fail(link, g_strerror(errno), error);
}

static bool link_open_port(struct link *link, const char *path, const char *baud, GError **error)
{
	struct termios settings;

	link->fd = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (link->fd < 0 || tcgetattr(link->fd, &settings))
		return link_fail(link,
				 errno == ENOTTY ? "neither a socket nor a serial port" :
						   g_strerror(errno),
				 error);
	cfmakeraw(&settings);
	settings.c_cflag |= CLOCAL | CREAD;
	if (cfsetspeed(&settings, (speed_t)g_ascii_strtoull(baud, NULL, 10)) ||
	    cfgetospeed(&settings) == B0 || tcsetattr(link->fd, TCSANOW, &settings))
		return link_fail(link, "the port cannot run at that speed", error);
	return true;
}

static bool link_connect(struct link *link, GError **error)
{
	g_autofree char *path = g_strdup(link->address);
	char *baud = strrchr(path, '@');
	struct sockaddr_un address;
	struct stat status;

	if (g_str_has_prefix(path, LINK_TCP_PREFIX))
		return link_connect_tcp(link, error);
	if (!stat(path, &status) && S_ISSOCK(status.st_mode))
		return link_unix_address(&address, path, error) &&
		       (link_connect_socket(link, &address, sizeof(address)) ||
			link_fail(link, g_strerror(errno), error));
	if (baud)
		*baud++ = '\0';
	return link_open_port(link, path, baud ? baud : "115200", error);
}

bool link_send(struct link *link, const struct message *message)
{
	struct frame_encoder encoder =
		frame_encoder(&message->wire, sizeof(message->wire.header) + message->size);
	uint8_t bytes[FRAME_MAX_SIZE(sizeof(message->wire)) + 1];
	size_t size = frame_encode(&encoder, bytes, sizeof(bytes));
	struct pollfd port = { .fd = link->fd, .events = POLLOUT };

	for (size_t done = 0; done < size;) {
		ssize_t sent = send(link->fd, bytes + done, size - done, MSG_NOSIGNAL);

		if (sent < 0 && errno == ENOTSOCK && poll(&port, 1, (int)link->patience * 1000) > 0)
			sent = write(link->fd, bytes + done, size - done);
		if (sent < 0 && errno != EINTR)
			return false;
		done += (size_t)MAX(sent, 0);
	}
	return true;
}

enum link_result link_receive(struct link *link, int milliseconds)
{
	struct pollfd wanted = { .fd = link->fd, .events = POLLIN };

	if (link->start == link->end) {
		ssize_t size;

		if (poll(&wanted, 1, milliseconds) <= 0)
			return LINK_SILENT;
		size = read(link->fd, link->bytes, sizeof(link->bytes));
		if (size <= 0)
			return size < 0 && errno == EAGAIN ? LINK_NOISE : LINK_CLOSED;
		link->start = 0;
		link->end = (size_t)size;
	}
	while (link->start < link->end) {
		size_t size = frame_decode(&link->decoder, link->bytes[link->start++]);

		if (size >= sizeof(struct pmuv_op_header)) {
			link->received.size = size - sizeof(struct pmuv_op_header);
			return LINK_MESSAGE;
		}
	}
	return LINK_NOISE;
}

static bool link_is_reply(const struct pmuv_op_header *reply, const struct pmuv_op_header *request)
{
	return reply->flags & PMUV_OP_REPLY && reply->id == request->id &&
	       reply->type == request->type;
}

bool link_exchange(struct link *link, struct message *request, GError **error)
{
	gint64 deadline = g_get_monotonic_time() + link->patience * G_TIME_SPAN_SECOND;
	enum link_result result = LINK_SILENT;

	if (link->fd < 0 && !link_connect(link, error))
		return false;
	request->wire.header.id = link->next_id++;
	while (g_get_monotonic_time() < deadline) {
		if (result == LINK_SILENT && !link_send(link, request))
			return link_fail(link, g_strerror(errno), error);
		result = link_receive(link, LINK_RESEND_MS);
		if (result == LINK_CLOSED)
			return link_fail(link, "the other end has closed the connection", error);
		if (result == LINK_MESSAGE &&
		    link_is_reply(&link->received.wire.header, &request->wire.header))
			return true;
	}
	return link_fail(link, "the hypervisor does not answer", error);
}

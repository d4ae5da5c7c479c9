// SPDX-License-Identifier: MIT OR GPL-2.0
/* /dev/pmuv: checks a caller's requests, and passes them on in pieces that the hypervisor takes. */
#include "pmuv.h"

#include <linux/fs.h>
#include <linux/idr.h>
#include <linux/io.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "abi/device.h"

#define DEVICE_READINGS_SIZE (PMUV_MAX_BATCH * PMUV_READING_SIZE(PMUV_MAX_GROUP_EVENTS))

/* One open file. */
struct client {
	struct mutex lock;
	struct ida ids;
	u64 *groups; /* the hypervisor's handles by the file's own, or 0 */
	u32 room;
	struct pmuv_window *window; /* once there, it stays */
	union {
		struct pmuv_info info;
		struct pmuv_open open;
		u64 handles[PMUV_MAX_BATCH];
		struct {
			struct pmuv_read read;
			struct pmuv_item items[PMUV_MAX_BATCH];
		};
	};
	u8 readings[DEVICE_READINGS_SIZE];
};

static long device_control_handles(struct client *client, u32 control, unsigned int count)
{
	return pmuv_call(PMUV_CALL_GROUP_CONTROL, control, virt_to_phys(client->handles), count);
}

static long device_translate(struct client *client, u64 *handle)
{
	*handle = *handle < client->room ?
			  client->groups[array_index_nospec(*handle, client->room)] :
			  0;
	return *handle ? 0 : -EBADF;
}

/* Returns the file's own handle. */
static int device_remember(struct client *client, u64 handle)
{
	int id = ida_alloc_min(&client->ids, 1, GFP_KERNEL_ACCOUNT);

	if (id >= (int)client->room) {
		u64 *larger = kvcalloc(2 * id, sizeof(*larger), GFP_KERNEL_ACCOUNT);

		if (!larger) {
			ida_free(&client->ids, id);
			return -ENOMEM;
		}
		if (client->room)
			memcpy(larger, client->groups, client->room * sizeof(*larger));
		kvfree(client->groups);
		client->groups = larger;
		client->room = 2 * id;
	}
	if (id > 0)
		client->groups[id] = handle;
	return id;
}

static void device_forget(struct client *client, u64 id)
{
	if (client->groups[id])
		ida_free(&client->ids, id);
	client->groups[id] = 0;
}

static long device_info(struct client *client, void __user *out, size_t size)
{
	memset(&client->info, 0, sizeof(client->info));
	pmuv_call(PMUV_CALL_INFO, virt_to_phys(&client->info), sizeof(client->info), 0);
	return copy_to_user(out, &client->info, min(size, sizeof(client->info))) ? -EFAULT : 0;
}

static long device_open_group(struct client *client, void __user *argument)
{
	struct pmuv_open *request = &client->open;
	u64 key, handle;
	long error;
	int id;

	if (copy_from_user(request, argument, sizeof(*request)))
		return -EFAULT;
	key = request->tag;
	if (key == PMUV_UNTAGGED)
		request->tag = pmuv_access_root();
	error = pmuv_access_check() ?: pmuv_access_check_tag(request->tag);
	if (error)
		return error;

	error = pmuv_call(PMUV_CALL_GROUP_OPEN, virt_to_phys(request), 0, 0);
	if (error)
		return copy_to_user(argument, request, sizeof(*request)) ? -EFAULT : error;
	handle = request->handle;
	id = device_remember(client, handle);
	error = min(id, 0);
	request->tag = key;
	request->handle = id;
	if (!error && copy_to_user(argument, request, sizeof(*request))) {
		device_forget(client, id);
		error = -EFAULT;
	}
	if (error) {
		client->handles[0] = handle;
		device_control_handles(client, PMUV_CLOSE, 1);
	}
	return error;
}

static long device_control_piece(struct client *client, u32 control, const u64 __user *handles,
				 unsigned int count)
{
	u64 *ids = (u64 *)client->readings;
	long error;

	if (copy_from_user(ids, handles, count * sizeof(*ids)))
		return -EFAULT;
	for (unsigned int i = 0; i < count; i++) {
		client->handles[i] = ids[i];
		if (device_translate(client, &client->handles[i]))
			return -EBADF;
	}
	error = device_control_handles(client, control, count);
	for (unsigned int i = 0; !error && control == PMUV_CLOSE && i < count; i++)
		device_forget(client, ids[i]);
	return error;
}

static long device_control(struct client *client, const void __user *argument)
{
	struct pmuv_device_control request;
	const u64 __user *handles;
	long error = 0;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.handle_count > PMUV_DEVICE_MAX_BATCH)
		return -EINVAL;
	handles = u64_to_user_ptr(request.handles);
	for (u32 done = 0; !error && done < request.handle_count; done += PMUV_MAX_BATCH)
		error = device_control_piece(
			client, request.control, handles + done,
			min_t(u32, request.handle_count - done, PMUV_MAX_BATCH));
	return error;
}

/* A group was checked when it was opened, as a perf event is. The meter is checked each time. */
static long device_check_items(struct client *client, bool *permitted)
{
	for (unsigned int i = 0; i < client->read.item_count; i++) {
		struct pmuv_item *item = &client->items[i];
		long error;

		if (item->type == PMUV_ITEM_GROUP) {
			error = device_translate(client, &item->id);
		} else {
			error = *permitted ? 0 : pmuv_access_check();
			*permitted = true;
			error = error ?:
					pmuv_access_check_tag(item->type == PMUV_ITEM_TAG ?
								      item->id :
								      PMUV_UNTAGGED);
		}
		if (error)
			return error;
	}
	return 0;
}

static long device_read(struct client *client, const void __user *argument)
{
	const struct pmuv_item __user *items;
	struct pmuv_read request;
	bool permitted = false;
	long total = 0;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.flags || request.reserved || request.vcpus ||
	    request.item_count > PMUV_DEVICE_MAX_BATCH)
		return -EINVAL;
	items = u64_to_user_ptr(request.items);
	for (u32 done = 0; done < request.item_count; done += PMUV_MAX_BATCH) {
		long size;

		client->read = (struct pmuv_read){
			.items = virt_to_phys(client->items),
			.readings = virt_to_phys(client->readings),
			.item_count = min_t(u32, request.item_count - done, PMUV_MAX_BATCH),
			.readings_size =
				min_t(u32, request.readings_size - total, DEVICE_READINGS_SIZE),
			.flags = done ? PMUV_READ_CONTINUE : 0,
			.vcpus = request.item_count > PMUV_MAX_BATCH ? U64_MAX : 0,
		};
		if (copy_from_user(client->items, items + done,
				   client->read.item_count * sizeof(*items)))
			return -EFAULT;
		size = device_check_items(client, &permitted) ?:
			       pmuv_call(PMUV_CALL_READ, virt_to_phys(&client->read), 0, 0);
		if (size < 0)
			return size;
		if (copy_to_user(u64_to_user_ptr(request.readings + total), client->readings, size))
			return -EFAULT;
		total += size;
	}
	return total;
}

static long device_add_window(struct client *client)
{
	struct pmuv_window *window;

	pmuv_call(PMUV_CALL_INFO, virt_to_phys(&client->info), sizeof(client->info), 0);
	if (!(client->info.features & PMUV_FEATURE_DOORBELL))
		return -EOPNOTSUPP;
	window = pmuv_window_create();
	smp_store_release(&client->window, window);
	return window ? 0 : -ENOMEM;
}

static long device_prepare(struct client *client, const void __user *argument)
{
	struct pmuv_device_prepare request;
	long error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (!request.item_count || request.item_count > PMUV_MAX_BATCH || request.reserved)
		return -EINVAL;
	error = client->window ? 0 : pmuv_access_check() ?: device_add_window(client);
	if (error)
		return error;
	if (copy_from_user(client->items, u64_to_user_ptr(request.items),
			   request.item_count * sizeof(client->items[0])))
		return -EFAULT;
	for (u32 i = 0; i < request.item_count; i++) {
		if (client->items[i].type != PMUV_ITEM_GROUP || client->items[i].reserved)
			return -EINVAL;
		if (device_translate(client, &client->items[i].id))
			return -EBADF;
	}
	pmuv_window_set(client->window, client->items, request.item_count);
	return 0;
}

/* Without the client's lock, whose holder may be waiting for this address space. */
static int device_mmap(struct file *file, struct vm_area_struct *area)
{
	struct client *client = file->private_data;
	struct pmuv_window *window = smp_load_acquire(&client->window);

	return window ? pmuv_window_map(window, area) : -ENODEV;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	void __user *pointer = (void __user *)argument;
	struct client *client = file->private_data;
	long result = -ENOTTY;

	mutex_lock(&client->lock);
	if (command == PMUV_IOCTL_READ)
		result = device_read(client, pointer);
	else if (command == PMUV_IOCTL_CONTROL)
		result = device_control(client, pointer);
	else if (command == PMUV_IOCTL_OPEN)
		result = device_open_group(client, pointer);
	else if (command == PMUV_IOCTL_PREPARE)
		result = device_prepare(client, pointer);
	else if (!((command ^ PMUV_IOCTL_INFO) & ~IOCSIZE_MASK)) /* the structure may grow */
		result = device_info(client, pointer, _IOC_SIZE(command));
	mutex_unlock(&client->lock);
	return result;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct client *client = kmalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return -ENOMEM;
	mutex_init(&client->lock);
	ida_init(&client->ids);
	client->groups = NULL;
	client->room = 0;
	client->window = NULL;
	file->private_data = client;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct client *client = file->private_data;
	unsigned int count = 0;

	for (u32 id = 0; id < client->room; id++) {
		if (client->groups[id])
			client->handles[count++] = client->groups[id];
		if (count == PMUV_MAX_BATCH) {
			device_control_handles(client, PMUV_CLOSE, count);
			count = 0;
		}
	}
	if (count)
		device_control_handles(client, PMUV_CLOSE, count);
	pmuv_window_free(client->window);
	ida_destroy(&client->ids);
	kvfree(client->groups);
	kfree(client);
	return 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "pmuv",
	.fops = &device_operations,
	.mode = 0666,
};

int pmuv_device_init(void)
{
	return misc_register(&device);
}

void pmuv_device_exit(void)
{
	misc_deregister(&device);
}

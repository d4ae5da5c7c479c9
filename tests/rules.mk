# Tests. Those on the host run under AddressSanitizer and UndefinedBehaviorSanitizer.
HAVE_TEST_TOOLS := $(BUILD)/have-test-packages
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_LENIENCE := -Wno-unused-parameter -Wno-missing-field-initializers

$(eval $(call flavour,checked,$$(CC) $$(CTL_CFLAGS) $(SANITIZE) $$(LENIENCE),$(HAVE_TEST_TOOLS)))
$(BUILD)/checked/tests/%.o $(BUILD)/host/tests/%.o: LENIENCE := $(TEST_LENIENCE)

CORE_SOURCES := $(wildcard core/*.c) tests/support/fake/pmu.c
SERVICE_TEST_SOURCES := $(CORE_SOURCES) $(wildcard hv/service/*.c) $(addprefix tests/unit/service/,small_host.c books.c)
FAKE_SOURCES := $(PORTABLE_SOURCES) $(addprefix tests/support/fake/,machine.c pci.c pmu.c selftest_guest.c) \
	$(wildcard hv/uefi/sched/*.c hv/uefi/vm/*.c hv/uefi/mm/*.c hv/uefi/manage/*.c hv/uefi/boot/config*.c) \
	$(addprefix hv/uefi/,channel.c host.c housekeeping.c log.c random.c requests.c selftest.c boot/acpi.c boot/first_tenants.c)

# $(call checked,PROGRAM,SOURCES,LIBRARIES)
define checked
$(BUILD)/checked/bin/$(1): $(call objects,checked,$(2))
	$$(call say,LD,$$@)
	$(Q)mkdir -p $$(@D) && $(CC) $(SANITIZE) -o $$@ $$^ $(3)
CHECKED += $(BUILD)/checked/bin/$(1)
endef

$(eval $(call checked,test-core,$(CORE_SOURCES) $(wildcard tests/unit/core/*.c),-lcriterion -lm))
$(eval $(call checked,test-service,$(SERVICE_TEST_SOURCES) $(wildcard tests/unit/service/test_*.c),-lcriterion))
$(eval $(call checked,test-hv,$(FAKE_SOURCES) arch/arm64/guest/devicetree.c $(wildcard tests/unit/hv/*.c),-lcriterion -lfdt -lunistring -lz))
include $(wildcard tests/unit/*/rules.mk)
$(eval $(call checked,fake-host,$(FAKE_SOURCES) tests/support/fake/host.c))
$(eval $(call checked,pmuvctl,$(CTL_SOURCES) tests/support/intern.c,$$(CTL_LIBRARIES)))

# What the system tests add to each tenant's root.
TEST_ROOT := $(TARGET)/test-root
TEST_GUEST_CFLAGS := $(TEST_LENIENCE) -DTEST_ARCH_HEADER='"tests/support/guest/$(ARCH).h"'
$(TARGET)/guest/tests/%.o: LENIENCE := $(TEST_GUEST_CFLAGS)

# These keep their symbols, for perf report.
$(TEST_ROOT)/usr/bin/%: $(TARGET)/guest/tests/support/guest/%.o $(AGENT)/lib/libpmuv.a
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D) && $(filter-out -s,$(GUEST_LINK)) -Wl,--strip-debug -o $@ $^

$(TEST_ROOT)/usr/bin/try: tests/support/guest/try
	$(Q)install -D $< $@

$(TEST_ROOT)/usr/bin/example: guest-agent/lib/example.c $(AGENT)/lib/libpmuv.so.1 $(AGENT)/lib/pkgconfig/libpmuv.pc
	$(call say,CC,$@)
	$(Q)install -D -t $(TEST_ROOT)/opt/lib $(AGENT)/lib/libpmuv.so.1 $(GUEST_LOADER) $(dir $(GUEST_LOADER))libc.so.6
	$(Q)mkdir -p $(@D) && $(GUEST_CC) $(WARNINGS) -o $@ $< -Wl,-rpath,/opt/lib,-I/opt/lib/$(notdir $(GUEST_LOADER)) \
		$$(PKG_CONFIG_PATH=$(AGENT)/lib/pkgconfig pkg-config --cflags --libs libpmuv)

# Unpacked and not installed, as Debian would start them as services.
POSTGRESQL := $(if $(filter trixie,$(DEBIAN_RELEASE)),17,15)
$(BUILD)/servers.done: | $(HAVE_TEST_TOOLS)
	$(Q)FOR_HOST=yes packaging/unpack-packages $$(dpkg --print-architecture) $(BUILD)/servers \
		postgresql-$(POSTGRESQL) postgresql-client-$(POSTGRESQL) prometheus $(if $(filter trixie,$(DEBIAN_RELEASE)),promtool)
	$(Q)touch $@

$(BUILD)/qemu-10.done: | $(HAVE_TOOLS)
	$(Q)packaging/unpack-qemu-10 $(BUILD)/qemu-10 && touch $@

# A guest with no operating system, laid out as a Linux kernel's file.
BARE_START_arm64 := 0x40080000
BARE_START_x86_64 := 0xfff000
BARE_CFLAGS_arm64 := -mstrict-align
BARE_CFLAGS_x86_64 := -mno-red-zone --param=min-pagesize=0

$(TARGET)/bare.img: $(wildcard tests/support/bare/bare.* tests/support/bare/$(ARCH)*.c) arch/$(ARCH)/drivers/mmio.c abi/guest.h | $(HAVE_DEBIAN)
	$(call say,CC,$@)
	$(Q)$(GUEST_CC) $(BASE_CFLAGS) $(TEST_LENIENCE) $(BARE_CFLAGS_$(ARCH)) -mgeneral-regs-only -ffreestanding \
		-fno-pie -fno-stack-protector -nostdlib -static -o $@.elf $(filter %.c,$^) -T tests/support/bare/bare.lds \
		-Wl,--defsym=BARE_START=$(BARE_START_$(ARCH)),--build-id=none,--no-warn-rwx-segments
	$(Q)$(TRIPLET)-objcopy -O binary $@.elf $@

build_oops = MODULE=oops SOURCES=tests/support/oops $(call build_module,kernel,$(1))

$(TARGET)/oops/oops.ko: $(wildcard tests/support/oops/*) $(HAVE_KERNEL)
	$(call say,KBUILD,$@)
	$(Q)$(call build_oops,$(@D))

TEST_GUEST := $(addprefix $(TEST_ROOT)/usr/bin/,workload checks kernel bench try example) $(TARGET)/bare.img
PYTHON := PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/support:qemu-scripts /usr/bin/python3

.PHONY: test test-all test-neoverse test-units test-guest test-needs
test-guest: all $(TEST_GUEST)
	@:

test-needs: $(if $(filter x86_64,$(ARCH)),$(TARGET)/package-systemd.cpio)
test-needs: $(BUILD)/qemu-10.done test-guest $(TARGET)/oops/oops.ko $(TARGET)/package-linux-perf.cpio $(DEBIAN)/kernel-6.12.done
	@:

# The architectures are built side by side, as each often waits for a download. What both of them need is built first.
TEST_NEEDS_OF_ARCHES := $(addprefix test-needs-of-,$(ARCHES))
.PHONY: test-needs-shared $(TEST_NEEDS_OF_ARCHES)
test-needs-shared: runner-tools released-host $(BUILD)/qemu-10.done
	@:

$(TEST_NEEDS_OF_ARCHES): test-needs-of-%: test-needs-shared
	$(Q)$(MAKE) ARCH=$* test-needs

test-units: $(CHECKED) ## only the tests of core/ and hv/, on the host
	$(Q)for suite in $(filter $(BUILD)/checked/bin/test-%,$(CHECKED)); do $$suite --timeout 1500 || exit; done

test: test-units test-needs-shared $(BUILD)/servers.done $(BUILD)/have-deb-packages ## those, pmuvctl's and the scenarios; ARCH= and ONLY=WORD narrow it
	$(Q)$(MAKE) $(TEST_NEEDS_OF_ARCHES)
	$(Q)ARCHES='$(ARCHES)' $(PYTHON) -m pytest -q -n 2 --dist loadgroup tests/system tests/kvm tests/ctl tests/runner $(if $(ONLY),-k '$(ONLY)')

test-all: export ALL_TESTS := yes
test-all: test ## those, and the slow scenarios too
	@:

SERVER_CPUS := neoverse-v1 neoverse-n2 max

test-neoverse: $(CHECKED) $(BUILD)/servers.done $(BUILD)/have-deb-packages ## the arm64 scenarios on QEMU 10, for each of SERVER_CPUS
	$(Q)$(MAKE) ARCH=arm64 test-needs
	$(Q)for cpu in $(SERVER_CPUS); do \
		ARCHES=arm64 SERVER_CPU=$$cpu $(PYTHON) -m pytest -q -n 2 --dist loadgroup tests/system $(if $(ONLY),-k '$(ONLY)') || exit; done

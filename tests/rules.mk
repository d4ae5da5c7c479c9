# Tests. Those on the host run under AddressSanitizer and UndefinedBehaviorSanitizer.
HAVE_TEST_TOOLS := $(BUILD)/have-test-packages
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_LENIENCE := -Wno-unused-parameter -Wno-missing-field-initializers

$(eval $(call flavour,checked,$$(CC) $$(CTL_CFLAGS) $(SANITIZE) $$(LENIENCE),$(HAVE_TEST_TOOLS)))
$(BUILD)/checked/tests/%.o $(BUILD)/host/tests/%.o: LENIENCE := $(TEST_LENIENCE)

CORE_SOURCES := $(wildcard core/*.c) tests/fake/pmu.c
FAKE_SOURCES := $(CORE_SOURCES) tests/fake/machine.c \
	$(filter-out $(addprefix hv/,boot.c firmware.c pagetable.c panic.c virtio_console.c),$(wildcard hv/*.c))

# $(call checked,PROGRAM,SOURCES,LIBRARIES)
define checked
$(BUILD)/checked/bin/$(1): $(call objects,checked,$(2))
	$$(call say,LD,$$@)
	$(Q)mkdir -p $$(@D) && $(CC) $(SANITIZE) -o $$@ $$^ $(3)
CHECKED += $(BUILD)/checked/bin/$(1)
endef

$(eval $(call checked,test-core,$(CORE_SOURCES) $(wildcard tests/core/*.c),-lcriterion -lm))
$(eval $(call checked,test-hv,$(FAKE_SOURCES) arch/arm64/fdt.c $(wildcard tests/hv/*.c),-lcriterion -lfdt -lz))
$(eval $(call checked,fake-host,$(FAKE_SOURCES) tests/fake/host.c))
$(eval $(call checked,pmuvctl,$(CTL_SOURCES),$$(CTL_LIBRARIES)))

# What the system tests add to each tenant's root.
TEST_ROOT := $(TARGET)/test-root
TEST_GUEST_CFLAGS := $(TEST_LENIENCE) -DTEST_ARCH_HEADER='"tests/guest/$(ARCH).h"'
$(TARGET)/guest/tests/%.o: LENIENCE := $(TEST_GUEST_CFLAGS)

$(TEST_ROOT)/usr/bin/%: $(TARGET)/guest/tests/guest/%.o $(AGENT)/lib/libpmuv.a
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D) && $(GUEST_LINK) -o $@ $^

$(TEST_ROOT)/usr/bin/try: tests/guest/try
	$(Q)install -D $< $@

$(TEST_ROOT)/usr/bin/example: guest-agent/lib/example.c $(AGENT)/lib/libpmuv.so.1 $(AGENT)/lib/pkgconfig/libpmuv.pc
	$(call say,CC,$@)
	$(Q)install -D -t $(TEST_ROOT)/opt/lib $(AGENT)/lib/libpmuv.so.1 $(GUEST_LOADER) $(dir $(GUEST_LOADER))libc.so.6
	$(Q)mkdir -p $(@D) && $(GUEST_CC) $(WARNINGS) -o $@ $< -Wl,-rpath,/opt/lib,-I/opt/lib/$(notdir $(GUEST_LOADER)) \
		$$(PKG_CONFIG_PATH=$(AGENT)/lib/pkgconfig pkg-config --cflags --libs libpmuv)

# Unpacked and not installed, as Debian would start them as services.
$(BUILD)/servers.done: | $(HAVE_TEST_TOOLS)
	$(Q)qemu-scripts/unpack-packages $$(dpkg --print-architecture) $(BUILD)/servers \
		postgresql-15 postgresql-client-15 prometheus
	$(Q)touch $@

TEST_GUEST := $(addprefix $(TEST_ROOT)/usr/bin/,workload checks bench try example)
PYTEST := ARCH=$(ARCH) PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -q

.PHONY: test test-units test-needs
test-needs: all $(CHECKED) $(TEST_GUEST) $(BUILD)/servers.done \
	$(TARGET)/package-linux-perf.cpio $(DEBIAN)/kernel-6.12.done
	@:

test-units: $(CHECKED) ## only the tests of core/ and hv/, on the host
	$(BUILD)/checked/bin/test-core --timeout 300
	$(BUILD)/checked/bin/test-hv --timeout 300

test: test-needs test-units ## those, then pmuvctl's and the scenarios; ONLY=WORD picks by name
	$(PYTEST) -n 2 --dist loadfile tests $(if $(ONLY),-k '$(ONLY)')

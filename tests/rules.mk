# Tests. Those on the host run under AddressSanitizer and UndefinedBehaviorSanitizer.
HAVE_TEST_TOOLS := $(BUILD)/have-test-packages
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_LENIENCE := -Wno-unused-parameter -Wno-missing-field-initializers

$(eval $(call flavour,checked,$$(CC) $$(CTL_CFLAGS) $(SANITIZE) $$(LENIENCE),$(HAVE_TEST_TOOLS)))
$(BUILD)/checked/tests/%.o $(BUILD)/host/tests/%.o: LENIENCE := $(TEST_LENIENCE)

CORE_SOURCES := $(wildcard core/*.c) tests/fake/pmu.c
FAKE_SOURCES := $(CORE_SOURCES) tests/fake/machine.c \
	$(filter-out hv/boot.c hv/firmware.c hv/virtio_console.c,$(wildcard hv/*.c))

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

.PHONY: test test-units
test-units: $(CHECKED) ## only the tests of core/ and hv/, on the host
	$(BUILD)/checked/bin/test-core --timeout 300
	$(BUILD)/checked/bin/test-hv --timeout 300

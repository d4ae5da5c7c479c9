# Tests of the KVM host. make test runs those that are not marked long.
$(eval $(call checked,test-kvm,hv/kvm/vm/identity.c hv/kvm/pmu/layout.c $(wildcard tests/unit/kvm/*.c),-lcriterion))
test-units: $(BUILD)/checked/bin/test-kvm

$(TARGET)/ctl/tests/%.o: LENIENCE := $(TEST_LENIENCE)

$(KVM)/test-root/usr/bin/tiny-guest: $(call objects,$(ARCH)/ctl,$(addprefix tests/support/kvm/,tiny_guest.c $(ARCH).c) ctl/ctl.c \
		ctl/kvm/tiny_vm.c ctl/kvm/$(ARCH)/tiny_vcpu.c)
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D) && $(CROSS_CTL_LINK) -s

# This takes many minutes, so a change to debug.config takes effect only after make clean.
$(DEBIAN)/kvm-kernel-debug.done: | $(HAVE_DEBIAN) $(BUILD)/have-kernel-packages
	$(Q)tests/kvm/build-debug-kernel $(ARCH) $(DEBIAN_ARCH) $(TRIPLET) $(@:.done=)
	$(Q)touch $@

.PHONY: test-needs-kvm test-kvm lint-kvm
test-needs-kvm: runner-kvm $(KVM)/test-root/usr/bin/tiny-guest
	@:

test-needs: test-needs-kvm $(addprefix $(KVM)/6.12/,pmuvisor.ko vmlinuz drivers.cpio)

test-kvm: $(CHECKED) $(BUILD)/have-deb-packages ## the long tests of the KVM host, and the scenarios on it; ONLY=WORD narrows it
	$(Q)$(MAKE) $(TEST_NEEDS_OF_ARCHES)
	$(Q)ARCHES='$(ARCHES)' HYPERVISOR=kvm $(PYTHON) -m pytest -q -n 2 --dist loadgroup tests/kvm tests/system \
		$(if $(ONLY),-k '$(ONLY)')

# Every file is compiled after Linux's widest headers, so a name of ours that Linux has too is an error.
# lib/heap.c also carries the headers of lib/ that the module does not use.
KBUILD_LINT_FLAGS := -Werror -Wframe-larger-than=1024 \
	$(foreach name,kvm_host perf_event module dcache cgroup,-include linux/$(name).h)
KBUILD_LINT_HEADERS := $(addprefix -include ,$(filter-out lib/text.h,$(wildcard lib/*.h)))

lint-kvm: $(BUILD)/have-lint-packages $(DEBIAN)/kvm-kernel-6.1.done
	$(call say,KBUILD,$(KVM)/lint)
	$(Q)OBJECTS=$(KVM)/lint/objects $(call build_kvm_module,6.1,$(KVM)/lint) C=1 W=1 KCFLAGS='$(KBUILD_LINT_FLAGS)' \
		CFLAGS_lib/heap.o='$(KBUILD_LINT_HEADERS)' CHECK="'$(CURDIR)/tests/kvm/check-source'"
	$(Q)$(PYTHON) tests/kvm/check_objects.py $(TRIPLET)-nm \
		$(DEBIAN)/kvm-kernel-6.1/usr/src/linux-headers-*-$(DEBIAN_ARCH)/Module.symvers $(KVM)/lint/objects

lint-arch: lint-kvm

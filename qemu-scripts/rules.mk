# What the scenario runner boots: a root for every tenant, and any Debian packages.
$(BUILD)/bin/describe-config: $(call objects,host,qemu-scripts/describe-config.c hv/config.c hv/config_value.c)
	$(call say,LD,$@)
	$(Q)mkdir -p $(@D) && $(CC) -o $@ $^

pack = (cd $(1) && find . | sort | cpio --quiet -o -H newc -R 0:0) >$(2)

$(TARGET)/root.cpio: $(shell find qemu-scripts/guest -type f) $(AGENT)/bin/pmuv $(HAVE_DEBIAN)
	$(call say,CPIO,$@)
	$(Q)rm -rf $@.tree && cp -r qemu-scripts/guest $@.tree
	$(Q)cd $@.tree && mkdir -p bin sbin usr/bin usr/sbin lib proc sys dev tmp out root run var/log
	$(Q)cp $(DEBIAN)/base/bin/busybox $@.tree/bin && cp $(AGENT)/bin/pmuv $@.tree/usr/bin
	$(Q)cp -r $(DEBIAN)/base/lib/terminfo $@.tree/lib
	$(Q)chmod -R u=rwX,go=rX $@.tree && chmod 1777 $@.tree/tmp && $(call pack,$@.tree,$@)

$(TARGET)/package-%.cpio: | $(HAVE_DEBIAN)
	$(Q)qemu-scripts/unpack-packages $(DEBIAN_ARCH) $(DEBIAN)/package-$* $*+
	$(Q)$(call pack,$(DEBIAN)/package-$*,$@)

$(TARGET)/qemu-system-x86_64: qemu-scripts/qemu-pmu.patch | $(BUILD)/have-x86_64-packages
	$(Q)qemu-scripts/build-qemu $< $@

.PHONY: runner run
runner: $(TARGET)/pmuvisor.efi $(TARGET)/root.cpio $(TARGET)/kmod/module.cpio \
	$(BUILD)/bin/pmuvctl $(BUILD)/bin/describe-config $(EMULATOR)
	@:

all: runner

DEMO := qemu-scripts/examples/demo
DEMO_BILL := --ledger $(BUILD)/demo/ledger.db --rates $(DEMO)/rates.csv

run: all ## boot two tenants under QEMU, and print their bill
	@qemu-scripts/run $(DEMO) --arch $(ARCH) --pcpus 2 --out $(BUILD)/demo
	@echo && $(BUILD)/bin/pmuvctl bill $(DEMO_BILL) --by cgroup
	@echo && echo "Statements to open in a browser:"
	@$(BUILD)/bin/pmuvctl report $(DEMO_BILL) --out $(BUILD)/demo

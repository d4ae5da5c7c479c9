# Each folder's rules.mk says how to build it. All output goes under build/.
VERSION := 0.1.0
ARCHES := $(if $(filter command,$(origin ARCH)),$(ARCH),$(notdir $(wildcard arch/*)))
ARCH ?= arm64
BUILD := build
TARGET := $(BUILD)/$(ARCH)

ifeq ($(wildcard arch/$(ARCH)/rules.mk),)
$(error ARCH=$(ARCH) is not supported; there is: $(notdir $(wildcard arch/*)))
endif

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:
.SECONDARY:
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $(2))

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wmissing-prototypes -Werror
BASE_CFLAGS := -std=gnu11 -O2 -g -I. -DPMUV_VERSION='"$(VERSION)"' $(WARNINGS)
HOSTED_CFLAGS := $(BASE_CFLAGS) -D_GNU_SOURCE

# $(call objects,FLAVOUR,SOURCES) names what $(call flavour,FLAVOUR,COMMAND,PREREQUISITES) builds.
objects = $(patsubst %,$(BUILD)/$(1)/%.o,$(basename $(2)))
define flavour
$(foreach suffix,c S,
$(BUILD)/$(1)/%.o: %.$(suffix) Makefile | $(3)
	$$(call say,CC,$$@)
	$(Q)mkdir -p $$(@D) && $(2) -MMD -MP -c -o $$@ $$<
)
endef

.PHONY: all clean help
all: ## build the hypervisor, the guest agent and pmuvctl

# Off Debian 12 and 13, the same goals are made in a container, if there is an engine for one.
OS_RELEASE ?= /etc/os-release
DEBIAN_RELEASE := $(shell sed -En 's/^VERSION_CODENAME=(bookworm|trixie)$$/\1/p' $(OS_RELEASE) 2>/dev/null)
ifeq ($(DEBIAN_RELEASE)$(filter clean help,$(MAKECMDGOALS)),)
ENGINE ?= $(shell command -v podman || command -v docker)
endif

ifneq ($(ENGINE),)
.PHONY: container $(MAKECMDGOALS)
$(sort all $(MAKECMDGOALS)): container
	@:
container:
	$(Q)packaging/in-container $(ENGINE) make $(MAKECMDGOALS) $(filter-out ENGINE=% OS_RELEASE=%,$(MAKEOVERRIDES))
else
include arch/$(ARCH)/rules.mk packaging/setup.mk
include hv/uefi/rules.mk guest-agent/rules.mk ctl/rules.mk
include qemu-scripts/rules.mk hv/kvm/rules.mk packaging/rules.mk tests/rules.mk tests/bench/rules.mk tests/kvm/rules.mk tests/hardening.mk tests/released.mk tests/kernels/rules.mk tests/lint.mk
# Another make may be writing the other architecture's dependency files.
OTHER_TARGETS := $(filter-out $(TARGET),$(patsubst arch/%,$(BUILD)/%,$(wildcard arch/*)))
-include $(shell find $(BUILD) \( $(OTHER_TARGETS:%=-path % -o) -name debian -o -name servers -o -name qemu-10 -o -name released \) -prune -o -name '*.d' -type f -print 2>/dev/null)
endif

clean: ## remove all that was built or downloaded
	rm -rf $(BUILD)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 14

# Builds for other processors, systems and standard libraries. They need Debian.

ARM := build/arm
LIBCXX := build/libcxx
MACOS := build/macos
PORT = $(CONFIGURE) -B $(1)/assay --toolchain cmake/toolchains/$(2).cmake -DASSAY_CUDA=OFF

.PHONY: configure-arm build-arm-kernels test-arm test-libcxx check-macos

$(ARM)/root/ready: scripts/ports/arm-root
	scripts/ports/arm-root $(@D) libc6-dev $(LIBRARIES)
	touch $@

configure-arm: deps $(ARM)/root/ready
	@scripts/install-packages qemu-user $(if $(filter aarch64,$(shell uname -m)),,g++-aarch64-linux-gnu)
	$(call PORT,$(ARM),aarch64) -DASSAY_TESTS=ON

build-arm-kernels: configure-arm
	ninja -C $(ARM)/assay $$(ninja -C $(ARM)/assay -t targets all | grep -o '^src/.*/kernels\.cc\.o')

test-arm: command configure-arm $(VENV)/ready
	cmake --build $(ARM)/assay --target assay_command assay_tests assay_c_test
	$(CTEST) $(ARM)/assay --exclude-regex _NOT_BUILT
	$(VENV)/bin/python tests/ports/main_job.py qemu-aarch64 -cpu cortex-a53 -L $(ARM)/root $(ARM)/assay/assay

$(LIBCXX)/root/ready: scripts/ports/build-libraries | deps
	@scripts/install-packages clang-22 dpkg-dev libc++-22-dev libc++abi-22-dev
	scripts/ports/build-libraries $(LIBCXX) cmake/toolchains/libcxx.cmake \
		cpp-httplib fmtlib googletest onetbb pugixml
	touch $@

test-libcxx: command $(LIBCXX)/root/ready $(VENV)/ready
	$(call PORT,$(LIBCXX),libcxx) -DASSAY_TESTS=ON -DASSAY_ONE_TARGET=ON
	cmake --build $(LIBCXX)/assay
	$(CTEST) $(LIBCXX)/assay
	$(VENV)/bin/python tests/ports/main_job.py $(LIBCXX)/assay/assay

$(MACOS)/root/ready: scripts/ports/build-libraries scripts/ports/macos-interfaces | $(VENV)/ready
	@scripts/install-packages dpkg-dev
	$(VENV)/bin/$(PIP_INSTALL) --upgrade --target $(MACOS)/zig ziglang==0.15.2
	scripts/ports/macos-interfaces $(@D)
	scripts/ports/build-libraries $(MACOS) cmake/toolchains/macos.cmake \
		cpp-httplib fmtlib highway onetbb pugixml
	touch $@

check-macos: $(MACOS)/root/ready
	$(call PORT,$(MACOS),macos) -DCMAKE_CXX_COMPILER_LAUNCHER= \
		-DASSAY_FONT=/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf
	cmake --build $(MACOS)/assay --target assay_command
	objdump -s --stop-address=8 -b binary $(MACOS)/assay/assay | grep -q 'cffaedfe 0c000001'
	@echo "$(MACOS)/assay/assay is linked for Apple silicon. Nothing here can run it."

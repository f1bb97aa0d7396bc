# Everything is built under build/, and the wheel goes to dist/.

PYTHON ?= python3
PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/assay/peers
VENV := build/venv
RELEASE := build/release
DEMO := build/demo
SANITIZED := build/sanitized
TORCH := build/torch
WHEEL := build/wheel
CONFIGURE := cmake -S . -G Ninja $(if $(shell command -v ccache),\
	-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache)
# Lets several checkouts share one cache.
export CCACHE_BASEDIR ?= $(CURDIR)
# Packages are installed without bytecode, so the tests must be allowed to keep what they compile.
unexport PYTHONDONTWRITEBYTECODE
CORES := $(shell nproc 2>/dev/null || sysctl -n hw.ncpu)
PYTEST := PYTHONPATH=$(abspath $(RELEASE))/python ASSAY_BUILD=$(abspath $(RELEASE)) \
	ASSAY_PEERS=$(PEERS) $(VENV)/bin/pytest --numprocesses $(CORES) --dist loadfile
CTEST := ctest --output-on-failure --no-tests=error --parallel $(CORES) --test-dir
PIP_INSTALL := pip install --quiet --no-compile --root-user-action=ignore
WITH_TORCH := PYTHONPATH=$(abspath $(TORCH))/python:$(abspath tests/python) $(PEERS)/bin/python
CXX_FILES = $(shell find cli examples include python src tests -name '*.cc' -o -name '*.cu' -o -name '*.[ch]')
UNBUILT_FILES = $(wildcard examples/*/*.cc) cli/programs/without_files.cc src/gpu/no_cuda.cc

TOOLS := g++ cmake ninja-build pkg-config python3-dev python3-venv time
LIBRARIES := cppzmq-dev fonts-dejavu-core libboost-math-dev libcbor-dev libcli11-dev \
	libcpp-httplib-dev libeigen3-dev libfast-float-dev libfftw3-dev libfmt-dev libfreetype-dev \
	libgmock-dev libgtest-dev libhdf5-dev libhwy-dev liblz4-dev liblzf-dev libminizip-dev \
	libpng-dev libpugixml-dev libssl-dev libtbb-dev libtiff-dev libxxhash-dev libzmq3-dev \
	libzstd-dev nlohmann-json3-dev zlib1g-dev

.PHONY: command build deps demo-command demo demo-live test test-long test-torch build-torch build-sanitized \
	test-sanitized fuzz lint gpu-kit qualify-gpu peers wheel bench clean

command: deps
	test -f $(RELEASE)/build.ninja || $(CONFIGURE) -B $(RELEASE)
	cmake --build $(RELEASE) --target assay_command

build: deps $(VENV)/ready
	$(CONFIGURE) -B $(RELEASE) -DASSAY_TESTS=ON -DASSAY_PYTHON=ON \
		-DPython_EXECUTABLE=$(abspath $(VENV))/bin/python
	cmake --build $(RELEASE)

deps:
	@scripts/install-dependencies $(TOOLS) $(LIBRARIES)

$(VENV)/ready: requirements-dev.txt | deps
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/$(PIP_INSTALL) -r requirements-dev.txt
	touch $@

# Only the commands that it runs, for this machine's processor.
demo-command: deps
	test -f $(DEMO)/build.ninja || $(CONFIGURE) -B $(DEMO) -DASSAY_CUDA=OFF -DASSAY_ONE_TARGET=ON
	cmake --build $(DEMO) --target assay_demo

demo: demo-command
	$(DEMO)/demo/assay simulate -o $(DEMO)/scan_master.h5 --rotation 133 \
		--aberration C10_nm=-8,C12_nm=2,phi12_deg=30,C21_nm=60,phi21_deg=50
	$(DEMO)/demo/assay ssb $(DEMO)/scan_master.h5 --semiangle 25 --upsample 4 -o $(DEMO)/result.h5
	@echo "The image is build/demo/result.png; the true values are in build/demo/scan_truth.json."

DEMO_PORT ?= 31099
DEMO_SCANS ?= 20
demo-live: demo-command
	rm -rf $(DEMO)/live
	$(DEMO)/demo/assay simulate --stream dectris://127.0.0.1:$(DEMO_PORT) --rate 3000 \
		--scans $(DEMO_SCANS) --specimen mos2 --rotation 133 \
		--aberration C10_nm=-8,C12_nm=2,phi12_deg=30 & player=$$!; \
	trap 'kill $$player 2>/dev/null' EXIT INT; \
	$(DEMO)/demo/assay live dectris://127.0.0.1:$(DEMO_PORT) -o $(DEMO)/live --scans $(DEMO_SCANS) \
		--scan-shape 128x128 --semiangle 25 --scan-step 0.25

test: build
	$(CTEST) $(RELEASE)
	$(PYTEST) -m 'not long'

test-long: build
	$(PYTEST) -m long

# PyTorch lives among the peers, whose Python needs extensions of its own. With the options of
# `build`, ccache has every other object.
build-torch: build peers
	$(CONFIGURE) -B $(TORCH) -DASSAY_TESTS=ON -DASSAY_PYTHON=ON \
		-DPython_EXECUTABLE=$(PEERS)/bin/python
	cmake --build $(TORCH) --target _core _density _io _ple _ptycho _qualify _ssb

test-torch: build-torch
	ASSAY_PEERS=$(PEERS) $(WITH_TORCH) -m pytest tests/python/test_*_torch.py

# Instrumenting the kernels for every instruction set would be slow, and g++ takes three times as long.
build-sanitized: deps
	@scripts/install-packages clang-22 libclang-rt-22-dev
	CC=clang-22 CXX=clang++-22 $(CONFIGURE) -B $(SANITIZED) -DASSAY_TESTS=ON -DASSAY_SANITIZE=ON \
		-DASSAY_CUDA=OFF -DASSAY_ONE_TARGET=ON -DCMAKE_CXX_FLAGS_RELEASE='-O1 -g1'
	cmake --build $(SANITIZED) --target assay_tests assay_c_test

test-sanitized: build-sanitized
	$(CTEST) $(SANITIZED) --exclude-regex _NOT_BUILT

FUZZ_SECONDS ?= 300
fuzz: deps $(VENV)/ready
	@scripts/install-packages clang-22 libclang-rt-22-dev
	$(CONFIGURE) -B build/fuzz -DCMAKE_CXX_COMPILER=clang++-22 -DASSAY_FUZZ=ON -DASSAY_SANITIZE=ON \
		-DCMAKE_CXX_FLAGS_RELEASE='-O1 -g1'
	cmake --build build/fuzz --target assay_fuzz
	$(VENV)/bin/python tests/fuzz/seeds.py build/fuzz/corpus
	cd build/fuzz && tests/fuzz/assay_fuzz corpus -max_len=8192 -timeout=5 \
		-max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_final_stats=1

lint: build
	@scripts/install-packages clang-format-14 clang-tidy-22
	@echo clang-format; clang-format-14 --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy
	DENO_NO_UPDATE_CHECK=1 $(VENV)/bin/deno fmt --check --quiet
	DENO_NO_UPDATE_CHECK=1 $(VENV)/bin/deno lint --quiet
	run-clang-tidy-22 -p $(RELEASE) -quiet -hide-progress -extra-arg=-DHWY_COMPILE_ONLY_STATIC '\.cc$$'
	clang-tidy-22 --quiet $(UNBUILT_FILES) -- -std=c++20 -Icli -Iinclude -Isrc

# PyTorch comes from conda-forge, because the wheel on PyPI brings gigabytes of CUDA.
peers: $(PEERS)/ready-ptycho $(PEERS)/quantem-0.1.9 $(PEERS)/ready-others
# py4DSTEM needs an older NumPy, so it has an environment of its own, which LiberTEM shares.
$(PEERS)/ready-others: $(PEERS)/ready
	$(PEERS)/bin/python -m venv $(PEERS)/others
	$(PEERS)/others/bin/$(PIP_INSTALL) py4DSTEM==0.14.18 'libertem-live[sim]==0.3.0' \
		libertem-dectris==0.3.2
	touch $@
$(PEERS)/ready-brainiak: $(PEERS)/ready
	$(PEERS)/bin/python -m venv $(PEERS)/brainiak
	$(PEERS)/brainiak/bin/$(PIP_INSTALL) brainiak==0.12 mpich
	touch $@
$(PEERS)/ready-acbf: $(PEERS)/ready-torch
	$(PEERS)/bin/$(PIP_INSTALL) fast-acbf==0.9.1
	touch $@
$(PEERS)/ready-ptycho: $(PEERS)/ready-torch
	$(PEERS)/bin/$(PIP_INSTALL) ptyrad==1.0.0 'phaserem[jax]==0.3.1'
	touch $@
# The last release with a matched filter.
$(PEERS)/quantem-0.1.9: $(PEERS)/ready
	$(PEERS)/bin/$(PIP_INSTALL) --no-deps --upgrade --target $@ quantem==0.1.9
$(PEERS)/ready-torch: $(PEERS)/ready-msrm
	$(PEERS)/bin/$(PIP_INSTALL) accelerate 'nanobind>=2.9,<4' pytest transformers==5.17.0
	touch $@
$(PEERS)/ready-msrm: $(PEERS)/ready
	$(PEERS)/bin/$(PIP_INSTALL) 'multimodalsrm[bayesian]==0.2.0' arviz==1.3.0
	touch $@
$(PEERS)/ready:
	@command -v micromamba >/dev/null || { echo "make peers needs micromamba on the path." >&2; exit 1; }
	micromamba create --yes --quiet --no-pyc --prefix $(PEERS) --channel conda-forge \
		python=3.12 pip pytorch-cpu 'torchvision=*=cpu*'
	$(PEERS)/bin/$(PIP_INSTALL) quantem==0.1.10 abtem==1.0.12 h5py hdf5plugin
	touch $@

# With conda-forge's toolchain the wheel suits glibc 2.28. Without, it suits this system's and later.
CONDA_TOOL ?= $(shell command -v micromamba || command -v mamba || command -v conda)
$(WHEEL)/libraries/ready: environment.yml scripts/wheel/libraries
	CONDA_TOOL=$(CONDA_TOOL) scripts/wheel/libraries $(abspath $(@D))
	touch $@

wheel: export ASSAY_LIBRARIES = $(if $(CONDA_TOOL),$(abspath $(WHEEL))/libraries)
wheel: export PATH := $(abspath $(WHEEL))/tools/bin:$(PATH)
wheel: $(if $(CONDA_TOOL),$(WHEEL)/libraries/ready,deps)
	rm -rf $(WHEEL)/tools $(WHEEL)/plain $(WHEEL)/cmake dist/assay-*.whl
	$(PYTHON) -m venv $(WHEEL)/tools
	pip install --quiet 'nanobind>=2.9,<4' wheel \
		$(if $(filter Darwin,$(shell uname)),delocate,auditwheel patchelf)
	pip wheel --no-deps --wheel-dir $(WHEEL)/plain -C build-dir=$(WHEEL)/cmake \
		$(if $(CONDA_TOOL),-C cmake.args=--toolchain=cmake/toolchains/wheel.cmake) \
		$(if $(shell command -v ccache),-C cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache) .
	scripts/wheel/repair $(WHEEL)/plain/assay-*.whl dist

bench: build build-torch $(PEERS)/ready-acbf $(PEERS)/ready-ptycho $(PEERS)/ready-brainiak
	$(RELEASE)/assay bench --markdown --record build/bench/records
	PYTHONPATH=$(abspath $(RELEASE))/python $(VENV)/bin/python benchmarks/ssb.py \
		--command $(RELEASE)/assay --peers $(PEERS)/bin/python --data build/bench
	PYTHONPATH=$(abspath $(RELEASE))/python $(VENV)/bin/python benchmarks/ssb_jobs.py \
		--command $(RELEASE)/assay --data build/bench
	PYTHONPATH=$(abspath $(RELEASE))/python:tests/python $(VENV)/bin/python benchmarks/msrm.py \
		--peers $(PEERS)/bin/python --data build/bench
	PYTHONPATH=$(abspath $(RELEASE))/python:tests/python $(VENV)/bin/python benchmarks/msrm_defaults.py \
		--brainiak $(PEERS)/brainiak/bin/python --data build/bench
	PYTHONPATH=$(abspath $(RELEASE))/python:tests/python $(VENV)/bin/python benchmarks/ptycho.py \
		--command $(RELEASE)/assay --peers $(PEERS)/bin/python --data build/bench
	PYTHONPATH=$(abspath $(RELEASE))/python:tests/python $(VENV)/bin/python benchmarks/live.py
	$(WITH_TORCH) benchmarks/density.py --data build/bench
	$(WITH_TORCH) benchmarks/ple.py --data build/bench
	$(WITH_TORCH) benchmarks/ple_model.py

gpu-kit: deps $(VENV)/ready
	scripts/gpu-kit build/gpu-kit $(VENV)/bin/python

# It installs nothing, so PYTHON must have PyTorch and pytest. REHEARSE=1 needs no GPU, and
# STEPS names the steps to run.
qualify-gpu:
	$(PYTHON) scripts/qualify_gpu.py $(if $(REHEARSE),--rehearse) $(if $(STEPS),--steps $(STEPS))

include ports.mk

clean:
	rm -rf build dist

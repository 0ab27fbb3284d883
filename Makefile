# Every target installs what it needs: Debian packages, and a virtual environment in .venv.
PYTHON ?= python3
BIN := .venv/bin
JOBS ?= $(shell nproc)
# For each reader, in `make fuzz`.
SECONDS ?= 600
# For `make compare`. Name another interpreter that has Paddle, and none is installed.
PADDLE_PYTHON ?= .venv-paddle/bin/python

BUILD_PACKAGES := g++ cmake ninja-build ccache python3-dev python3-venv libhwy-dev libsleef-dev \
	libfmt-dev nlohmann-json3-dev libprotozero-dev libdnnl-dev libopenblas-openmp-dev \
	libgtest-dev ocl-icd-opencl-dev libclblast-dev libopenmpi-dev
CXX_FILES = $(shell find include src plugins python tests bench examples -name '*.cc' -o -name '*.[ch]')

# Without this, ccache does not cache files that use a precompiled header.
export CCACHE_SLOPPINESS := pch_defines,time_macros

.PHONY: build packages demo test sanitize fuzz cuda-check gpu-check compare lint format generate bench suites \
	bench-inference wheel clean

# Bytecode is written here, as pip would, since PYTHONDONTWRITEBYTECODE makes each import slow.
build: build/build.ninja
	cmake --build build -j $(JOBS)
	@$(BIN)/python -m compileall -q python/oarlock

packages:
	@scripts/install-packages $(BUILD_PACKAGES)

# The .pth file makes `import oarlock` find the package in python/.
.venv/ready: requirements-dev.txt | packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements-dev.txt
	echo "$(CURDIR)/python" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/oarlock.pth"
	touch $@

.venv-paddle/ready: requirements-compare.txt | packages
	$(PYTHON) -m venv .venv-paddle
	.venv-paddle/bin/pip install -q -r requirements-compare.txt
	touch $@

.venv-suites/ready: bench/suites/requirements.txt bench/suites/suites.txt | packages
	$(PYTHON) -m venv .venv-suites
	.venv-suites/bin/pip install -q -r bench/suites/requirements.txt
	.venv-suites/bin/pip install -q --no-deps -r bench/suites/suites.txt
	touch $@

build/build.ninja: .venv/ready
	cmake -S . -B build -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DOARLOCK_PYTHON=ON \
		-DOARLOCK_TESTS=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" $(CMAKE_ARGS)

demo: build
	@$(if $(DATA),,scripts/install-packages dataset-fashion-mnist)
	@$(BIN)/python -m oarlock demo $(if $(DATA),--data "$(DATA)")

# The tests read graph dumps with Graphviz, and open their page in Chromium. Those of devices run
# on PoCL and Oclgrind, and leave every kernel that they used in build/kernels.
test: build
	@scripts/install-packages graphviz chromium chromium-driver pocl-opencl-icd oclgrind iproute2 \
		universal-ctags gfortran
	build/tests/cpp/oarlock_tests --gtest_brief=1
	$(BIN)/python -m pytest -q -n $(JOBS)
	@rm -rf build/kernels
	OARLOCK_KERNEL_CACHE="$(CURDIR)/build/kernels" $(BIN)/python -m pytest -q -n $(JOBS) tests/devices
	$(BIN)/python -m pytest -q tests/distributed

# Clang has libFuzzer, but only GCC's ThreadSanitizer lets the tests replace operator new.
SANITIZED = cmake -S . -B $(@D) -G Ninja -DCMAKE_BUILD_TYPE=None -DOARLOCK_TESTS=ON -DOARLOCK_ONEDNN=OFF
build/address/build.ninja: | build/build.ninja
	@scripts/install-packages clang libclang-rt-dev libomp-dev
	CC=clang CXX=clang++ $(SANITIZED) -DOARLOCK_SANITIZE=address,undefined
build/thread/build.ninja: | build/build.ninja
	$(SANITIZED) -DOARLOCK_SANITIZE=thread

# Their runtimes need addresses that are not randomised.
# Left out: the counts of reused records, and a test that takes minutes without optimisation.
sanitize: build/address/build.ninja build/thread/build.ninja
	cmake --build build/address -j $(JOBS)
	setarch -R build/address/tests/cpp/oarlock_tests --gtest_brief=1 \
		--gtest_filter='-Cost.*:Fork.ChildrenAndParent*'
	cmake --build build/thread -j $(JOBS) --target oarlock_tests
	setarch -R build/thread/tests/cpp/oarlock_tests --gtest_brief=1 \
		--gtest_filter='*Thread*:-Fork.*'

fuzz: build build/address/build.ninja
	cmake --build build/address -j $(JOBS)
	$(BIN)/pip install -q atheris
	setarch -R $(BIN)/python tests/fuzz/run.py build/address $(SECONDS) $(ARGS)

# After `make test`. It needs the CUDA toolkit, but no GPU.
cuda-check: build
	$(BIN)/python tests/devices/compile_for_cuda.py build/kernels

gpu-check: build
	OARLOCK_TEST_DEVICE=gpu:0 $(BIN)/python -m pytest -q -n $(JOBS) tests/devices
	OARLOCK_TEST_DEVICE=gpu $(BIN)/python -m pytest -q tests/distributed -k test_on_a_device
	$(BIN)/python bench/run.py --device gpu:0 --turns 3 --seconds 0.3

compare: build $(if $(filter .venv-paddle/%,$(PADDLE_PYTHON)),.venv-paddle/ready)
	PADDLE_PYTHON="$(PADDLE_PYTHON)" $(BIN)/python -m pytest -q tests/compare
	$(BIN)/python tests/compare/run.py "$(PADDLE_PYTHON)" $(ARGS)

# clang-tidy sees each SIMD kernel for one instruction set, not once for each. Older versions
# also search the system headers, which takes three times as long. It borrows GCC's omp.h.
# It cannot read GCC's precompiled headers, so it also shows that no file depends on them.
lint: build
	@scripts/install-packages clang-format clang-tidy-22
	@clang-format --dry-run -Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@mkdir -p build/lint
	@sed 's/ -include [^ ]*cmake_pch.hxx//' build/compile_commands.json > build/lint/compile_commands.json
	@printf '%s\n' $(filter %.cc,$(CXX_FILES)) | xargs -P $(JOBS) -n 1 clang-tidy-22 --quiet -p build/lint \
		--extra-arg=-DHWY_COMPILE_ONLY_STATIC --extra-arg=-w --extra-arg=-fno-caret-diagnostics \
		--extra-arg=-idirafter"$$(g++ -print-file-name=include)"

format: .venv/ready
	@scripts/install-packages clang-format
	@clang-format -i $(CXX_FILES)
	$(BIN)/ruff format

# The API reference, the snapshot of names and the other checked-in files that follow from the code.
generate: build
	@scripts/install-packages universal-ctags
	$(BIN)/python tools/generate.py

bench: build
	$(BIN)/python bench/run.py $(ARGS)
	@$(if $(ARGS),,build/oarlock_bench_add)

# Models of PaddleClas, Seg, Detection and NLP, on Oarlock and on Paddle.
suites: build .venv-suites/ready
	$(BIN)/python bench/suites/run.py .venv-suites/bin/python $(ARGS)

# PP-OCRv4 through paddle.inference, on Oarlock and on Paddle.
bench-inference: build .venv-suites/ready
	$(BIN)/python bench/inference/run.py .venv-suites/bin/python $(ARGS)

# These stay the system's: the optional libraries, and OpenMP, through which Oarlock limits them.
SYSTEM_LIBRARIES := libgomp libdnnl libOpenCL libclblast libmpi
wheel: .venv/ready
	$(BIN)/pip install -q auditwheel patchelf
	rm -rf build/wheel
	$(BIN)/pip wheel --no-deps --no-build-isolation -w build/wheel .
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair -w dist \
		$(SYSTEM_LIBRARIES:%=--exclude '%.so*') build/wheel/*.whl

clean:
	rm -rf build dist python/oarlock/*.so python/oarlock/_C

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The public corpora that the benchmarks read; docs/benchmarks.md lists them.
CORPORA ?= corpora
# The last release, which speed is compared with.
RELEASE = b4d4cc0
KENLM ?= build/kenlm

.PHONY: demo wheels test test-arm test-windows lint bench quality peers release kenlm

demo: $(VENV)/has-rnncli
	$(BIN)/rnncli train samples/corpus.txt -o $(VENV)/demo.npz --force
	$(BIN)/rnncli sample -m $(VENV)/demo.npz --seed "韓"

test: $(VENV)/has-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 $(TESTS)

# Each wheel is built from the sdist, so that nothing is left over from another platform.
PLATFORMS = manylinux2014_x86_64 manylinux2014_aarch64 macosx_11_0_x86_64 macosx_11_0_arm64 win_amd64
wheels: $(VENV)/has-wheels
	rm -f dist/rnncli-*
	$(BIN)/python -m build --sdist
	for platform in $(PLATFORMS); do \
		RNNCLI_WHEEL_PLATFORM=$$platform $(BIN)/python -m pip wheel --quiet \
			--disable-pip-version-check --no-deps --no-cache-dir -w dist dist/rnncli-*.tar.gz || exit; \
	done

# This needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
DRIVER = -std=gnu11 -O3 -Wall -Wextra -Werror -static tests/nn/kernel/driver.c \
	rnncli/nn/kernel/dotprod.c rnncli/nn/kernel/processor.c -lm
test-arm:
	mkdir -p build
	$(CC) $(DRIVER) -o build/driver
	aarch64-linux-gnu-gcc $(DRIVER) -o build/driver-arm
	build/driver > build/driver.txt
	qemu-aarch64 -cpu max build/driver-arm | diff -s build/driver.txt -

# The script lists the programs that this needs.
test-windows:
	.ci/windows

lint: $(VENV)/has-lint $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: peers release kenlm
	$(BIN)/python benchmarks/speed.py $(CORPORA) --release build/$(RELEASE)/bin/rnncli
	$(BIN)/python benchmarks/efficiency.py $(CORPORA)
	$(BIN)/python benchmarks/scale.py $(CORPORA)
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/against_release.py $(CORPORA) build/$(RELEASE)/bin/rnncli
	KENLM=$(KENLM) $(BIN)/python benchmarks/inference.py $(CORPORA) --release build/$(RELEASE)/bin/rnncli

quality: peers kenlm
	KENLM=$(KENLM) $(BIN)/python benchmarks/quality.py $(CORPORA)
	$(BIN)/python benchmarks/classifiers.py small $(CORPORA)
	$(BIN)/python benchmarks/classifiers.py tags
	$(BIN)/python benchmarks/writing.py $(CORPORA)
	$(BIN)/python benchmarks/correction.py $(CORPORA)
	$(BIN)/python benchmarks/filtering.py $(CORPORA)
	$(BIN)/python benchmarks/selection.py $(CORPORA)

peers: $(VENV)/has-test $(VENV)/has-peers

release: build/$(RELEASE)/bin/rnncli

build/$(RELEASE)/bin/rnncli:
	$(PYTHON) -m venv build/$(RELEASE)
	git archive --prefix=rnncli/ -o build/$(RELEASE)/source.tar $(RELEASE)
	build/$(RELEASE)/bin/python -m pip install --quiet --disable-pip-version-check build/$(RELEASE)/source.tar

# This needs CMake, and Debian's libboost-program-options-dev, libboost-system-dev,
# libboost-thread-dev and libboost-test-dev.
kenlm: $(KENLM)/bin/query

$(KENLM)/bin/query: | $(VENV)/has-rnncli
	mkdir -p $(KENLM)/source
	$(BIN)/python -m pip download --quiet --disable-pip-version-check --no-deps --no-binary kenlm -d $(KENLM) kenlm==0.3.0
	tar -xzf $(KENLM)/kenlm-0.3.0.tar.gz -C $(KENLM)/source --strip-components 1
	cmake -S $(KENLM)/source -B $(KENLM) -DCMAKE_BUILD_TYPE=Release -DKENLM_MAX_ORDER=12
	nice $(MAKE) -j1 -C $(KENLM) lmplz build_binary query

$(VENV)/has-rnncli: setup.cfg setup.py $(wildcard rnncli/nn/kernel/*.[ch])
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

$(VENV)/has-%: $(VENV)/has-rnncli
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[$*]"
	touch $@

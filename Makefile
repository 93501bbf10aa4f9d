# A front for xtask/, whose table of artefacts says what is built. docs/contributing.md lists the targets.

# The architecture that a target for one part builds for: aarch64 or riscv64.
ARCH := aarch64
PARTS := tool lib kernel pds guests linux opensbi firmware examples payloads crates yardsticks traced test-guests
SEPTUM := target/release/septum
SHELL_SCRIPTS := .ci/run $(wildcard scripts/*) $(addprefix guests/linux/root/,init drivers rc)

xtask := cargo xtask
figures := cargo run --quiet --package septum-figures --
fuzz = scripts/fuzz $(TIME) $(ONLY)
systems = cargo run --quiet --package septum-tests --bin soak -- $(TIME) $(SEED)
python = $$(scripts/setup-proofs) -X pycache_prefix=target/proofs/bytecode

.PHONY: prove mutants build run dist bench figures tables test soak soak-systems soak-tests fuzz lint lint-host lint-boards released-api unit-tests system-tests setup clean riscv $(PARTS)
# Each target uses all the cores by itself.
.NOTPARALLEL:

build: setup
	$(xtask) install all

$(PARTS):
	$(xtask) install $@ $(ARCH)

riscv:
	$(xtask) install lib riscv64

run:
	@scripts/setup-host --demo
	$(xtask) demo
	@if [ -t 0 ]; then $(SEPTUM) run system.xml; \
	else $(SEPTUM) run system.xml --script system.script; fi

dist: build
	@scripts/dist

bench: build
	$(SEPTUM) bench

# ONLY names kernels, boards and groups.
figures: build
	$(figures) measure $(ONLY)

tables:
	$(figures) write

# ONLY has parts of the names of proofs and mutants.
prove: build
	@scripts/setup --lint
	$(python) -m proofs $(ONLY)

# ONLY names packages.
mutants:
	scripts/mutants $(ONLY)

# Runs two commands side by side, and fails if either does.
both = $1 & first=$$!; $2; second=$$?; wait $$first && exit $$second

# Compiling for the boards mostly uses one core, so the host's work runs beside it.
test:
	@scripts/setup --lint
	$(call both,$(MAKE) lint-boards,$(MAKE) unit-tests)
	$(call both,$(MAKE) build,$(MAKE) lint-host)
	$(MAKE) system-tests
	$(python) -m proofs quick

lint: lint-host lint-boards

lint-host:
	@scripts/setup --lint
	cargo fmt --all --check
	shellcheck --external-sources $(SHELL_SCRIPTS)
	$(python) -m ruff format --check proofs
	$(python) -m ruff check proofs
	$(python) -m mypy --config-file proofs/pyproject.toml proofs
	cargo check --locked --workspace
	cargo clippy --workspace --all-targets -- -D warnings
	$(figures) check

lint-boards:
	@scripts/setup --lint
	$(xtask) clippy
	$(xtask) released-api
	for arch in aarch64 riscv64; do $(MAKE) -sC examples/freertos lint ARCH=$$arch || exit; done

released-api:
	$(xtask) released-api

unit-tests:
	@scripts/setup --lint
	cargo test --workspace --exclude septum-tests
	$(python) -m pytest --quiet proofs

SLOW := $(shell grep '^[a-z]' tests/slow.txt)

# ONLY filters the tests by name. Many of them wait for a guest's clock, so one more runs than there are cores.
system-tests: export RUST_TEST_THREADS ?= $(shell expr $$(nproc 2>/dev/null || echo 2) + 1)
system-tests: build
	@scripts/setup --lint
	cargo test -p septum-tests --no-fail-fast -- $(or $(ONLY),$(SLOW:%=--skip %))

# How many seconds `soak` gives to random systems and, at the same time, to the fuzzer; and the first system's seed.
TIME := 600
SEED := $(shell date +%s)

soak: build
	@scripts/setup --lint
	$(call both,$(fuzz),$(systems))
	$(MAKE) soak-tests

soak-systems: build
	$(systems)

# ONLY names the fuzzer's targets.
fuzz: build
	@scripts/setup --lint
	$(fuzz)

soak-tests: export FUZZ_SEEDS ?= 0..2000
soak-tests: build
	@scripts/setup --lint
	cargo test --workspace --exclude septum-tests --test fuzz
	cargo test -p septum-tests --test system -- --ignored a_thousand_updates ten_thousand in_windows linux_under_kvm thousands_of
	cargo test -p septum-tests --no-fail-fast -- $(SLOW)
	scripts/compare-checkouts

setup:
	@scripts/setup

clean:
	cargo clean
	rm -rf target

# SPDX-License-Identifier: GPL-2.0

.PHONY: all modules tool install install-tool uninstall deb static test-install

# The module is of use without the tool, which needs cargo and crates.
all: modules ## the module, and rdma-dfx if that can be built (the default target)
	+@scripts/tool/cargo build --release || echo 'rdma_dfx: the module is built, without rdma-dfx' >&2

modules: ## the module, for the running kernel, or for KVER= or KDIR=
	+@scripts/module/build-module

tool: ## rdma-dfx, with its manual pages and completions
	+@scripts/tool/cargo build --release

install: ## install what make built, and load the module before the drivers
	@scripts/module/install-module install
	@scripts/tool/install install || echo 'rdma_dfx: the module is installed, without rdma-dfx' >&2

install-tool: ## install rdma-dfx alone, as on a machine that only reads bundles
	@scripts/tool/install install

uninstall: ## undo both
	@scripts/module/install-module uninstall
	@scripts/tool/install uninstall

deb: ## the packages of the module and of rdma-dfx, for amd64 and arm64, in build/
	@scripts/module/build-deb

static: ## rdma-dfx as one file that needs no library, for x86_64 and arm64, in build/
	@scripts/tool/build-static

test-install: ## the build's checks, and the package in a clean Debian root
	@tests/install/run

.PHONY: demo test test-unit test-stock test-mlx5 test-rxe test-arm64 test-debug test-safety-debug test-long test-all
.PHONY: bench campaign cases generate lint help

demo: ## boot a guest, load the module and show what it tells
	@scripts/vm -- scripts/demo

test: test-unit ## the unit tests, and the suites on the stock kernel
	@scripts/vm -- pytest $(addprefix tests/guest/,rxe hns causes generic faults tool jobs safety docs replaced)

test-unit: ## the tests that need no guest: the pure Rust, the layers, and misuse that must not build
	@scripts/toolchain -- scripts/tool/cargo test --release --quiet
	@scripts/toolchain -- pytest --noconftest tests/host/source \
		'tests/install/test_build.py::test_other_source_is_refused[swapped members]'

generate: ## derive the C header and the manual's tables from rust/diag and tools/glossary
	@scripts/toolchain -- scripts/tool/cargo run --release --quiet --package generate

cases: ## save the inputs of tests/host/why again; then INSTA_UPDATE=always make test-unit
	@scripts/vm --mlx5 -- pytest tests/guest/cases

campaign: ## put 200 random faults into jobs, and count the culprits that are right; try SEED=2
	@scripts/vm -- env SEED=$(or $(SEED),1) pytest -s tests/guest/long/test_campaign.py

rxe-suites := tests/guest/rxe tests/guest/docs/test_reference.py::test_rxe_attributes
rxe-suites += $(addprefix tests/guest/faults/test_,connections.py qps.py refused_verbs.py)
ifeq ($(KERNEL_SERIES),7.2)
# Its rxe has no disassociate_ucontext, without which a device cannot change its namespace.
rxe-suites += --deselect tests/guest/faults/test_refused_verbs.py::test_a_device_that_changes_namespace_has_no_refused_verb
endif

test-rxe: ## the rxe suites alone; try KERNEL_SERIES=7.2
	@scripts/vm -- pytest $(rxe-suites)

# Only a kernel that can have the module gets siw and the hns model too.
stock-suites := tests/guest/stock$(if $(filter 6.%,$(KERNEL_SERIES)),/test_rxe.py)

test-stock: ## rdma-dfx without the module; try KERNEL_SERIES=6.12 or 6.1
	@scripts/vm -- pytest $(stock-suites)

# The safety tests of mlx5 are for the debug kernel.
mlx5-suites := $(if $(filter 6.%,$(KERNEL_SERIES)),$(wildcard $(addprefix tests/guest/mlx5/test_,traffic.py model.py stock*.py)),\
	tests/guest/mlx5 --ignore tests/guest/mlx5/test_safety.py)

test-mlx5: ## the real mlx5 drivers on a device model; try KERNEL_SERIES=6.12 or 6.1
	@scripts/vm --mlx5 -- pytest $(mlx5-suites)

test-arm64: ## the suites of the drivers on Debian's arm64 kernel
	@scripts/vm --arm64 -- pytest $(rxe-suites) tests/guest/hns tests/guest/causes tests/guest/generic tests/guest/tool

test-debug: ## the suites under KASAN, lockdep, kmemleak and fault injection
	@VM_TIMEOUT=21600 scripts/vm --debug --mlx5 -- tests/guest/debug/run

test-safety-debug: ## the safety suite alone under KASAN and lockdep
	@KMEMLEAK=off scripts/vm --debug --mlx5 -- pytest tests/guest/safety \
		tests/guest/mlx5/test_safety.py tests/guest/debug/test_reports.py

test-long: ## load cycles, 100,000 QPs, bpftrace, and rdma-core's and the kernel's own tests
	@scripts/vm -- pytest tests/guest/long

test-all: ## every test, the demo and the linters, with a summary
	@tests/run-all

bench: ## what the module costs, in guest instructions
	@scripts/bench/run

lint: ## rustfmt, clippy, checkpatch, shellcheck, ruff and mypy
	@scripts/lint

help: ## this list
	@awk -F':.* ## ' '/^[a-z0-9-]+:.* ## / { printf "make %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

PYTHON ?= python3
BIN := .venv/bin
PROTOC := .tools/protoc
PROTOS := $(wildcard protos/betabucket/v1/*.proto)
OPENAPI := server/betabucket_server/rpc/http_front/openapi.json

# Generates into the folder $(1): protobuf's code, then the client's typed classes. $(2) is the
# file for the OpenAPI description.
define generate
	mkdir -p $(1)/betabucket/_generated
	$(PROTOC)/bin/python -m grpc_tools.protoc -Iprotos $(PROTOS) \
		--python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) \
		--descriptor_set_out=.tools/descriptors --include_source_info
	$(BIN)/python protos/generate_client.py .tools/descriptors $(1)/betabucket/_generated
	$(BIN)/python protos/generate_openapi.py .tools/descriptors $(2)
endef

# Makes the environment $(1), with $(2) on its oldest dependencies, and then the test tools $(3).
define install-floors
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/floors-$(1)
	$(BIN)/uv pip install --quiet --python .tools/floors-$(1) --resolution lowest-direct $(2)
	$(BIN)/uv pip freeze --quiet --python .tools/floors-$(1) --exclude-editable >.tools/floors-$(1)/pins
	$(BIN)/uv pip install --quiet --python .tools/floors-$(1) --constraints .tools/floors-$(1)/pins $(3)
endef

# Between them they use every dependency.
SERVER_FLOOR_TESTS := tests/model/test_hashing.py tests/model/format/test_migrations.py tests/upgrades/test_fixtures.py \
	tests/service/test_paging.py tests/service/test_windows.py tests/service/test_learned_prior.py \
	tests/analysis/test_figures.py tests/journal/test_contract.py tests/rpc/test_monitoring.py \
	tests/rpc/test_json.py tests/rpc/http_front/test_calls.py tests/rpc/http_front/test_guards.py \
	tests/cli/report/test_status.py tests/cli/exporting tests/cli/evaluation/test_files_and_frames.py \
	tests/cli/tables/test_files_as_saved.py tests/cli/tables/test_every_way_in.py \
	tests/cli/evaluation/test_server_log.py

# See the dependency on betabucket-client in pyproject.toml.
CLIENT_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' client/pyproject.toml)
export BETABUCKET_CLIENT := ==$(CLIENT_VERSION)

.PHONY: kernels run demo test test-floors test-client-floors test-server-floors
.PHONY: wheels lint protos check-protos bench bench-release bench-features bench-regret bench-value bench-evaluation bench-lists faults

run: .venv/installed
	$(BIN)/betabucket serve $(ARGS)

demo: .venv/installed
	$(BIN)/betabucket demo

test: .venv/with-test kernels
	$(BIN)/python -m pytest -n 3 --dist loadfile $(ARGS)

# The oldest versions that we declare. The client has lower ones, so it is also tested alone.
test-floors: test-server-floors test-client-floors

test-client-floors: .venv/with-test kernels
	$(call install-floors,client,--editable "./client[pandas]",pytest trustme)
	.tools/floors-client/bin/python -m pytest --confcutdir=tests/client -p tests.client.alone \
		--betabucket=$(BIN)/betabucket --ignore=tests/client/test_web_apps.py tests/client

test-server-floors: .venv/with-test
	$(call install-floors,server,--editable ./client --editable .,hypothesis openpyxl pandas polars "pyarrow<21" pytest siphash24 trustme)
	NUMBA_CACHE_DIR=$(CURDIR)/.tools/floors-server/kernels .tools/floors-server/bin/python -m pytest \
		-k "not asyncio" -m "not one_client" $(SERVER_FLOOR_TESTS)

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	$(BIN)/buf lint protos
	$(BIN)/buf breaking protos --against tests/upgrades/released-protos.binpb

protos: $(PROTOC)/installed .venv/installed
	$(call generate,client,$(OPENAPI))

check-protos: $(PROTOC)/installed .venv/installed
	rm -rf .tools/generated
	$(call generate,.tools/generated,.tools/generated/openapi.json)
	diff .tools/generated/openapi.json $(OPENAPI)
	diff -r -x __init__.py -x __pycache__ .tools/generated/betabucket/v1 client/betabucket/v1
	diff -r -x __init__.py -x __pycache__ .tools/generated/betabucket/_generated client/betabucket/_generated

bench: .venv/with-bench kernels
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-release: .venv/installed kernels
	$(BIN)/python -m benchmarks.against_release $(ARGS)

bench-features: .venv/with-bench kernels
	$(BIN)/python -m benchmarks.features $(ARGS)

bench-regret: .venv/installed kernels
	$(BIN)/python -m benchmarks.regret $(ARGS)

bench-lists: .venv/installed kernels
	$(BIN)/python -m benchmarks.lists $(ARGS)

bench-value: .venv/installed kernels
	$(BIN)/python -m benchmarks.value $(ARGS)

bench-evaluation: .venv/installed kernels
	$(BIN)/python -m benchmarks.evaluation_truth $(ARGS)

faults: .venv/with-test kernels
	$(BIN)/python -m tests.faults $(ARGS)

wheels: .venv/installed
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist ./client .

.venv/installed: pyproject.toml client/pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ./client --editable .
	touch $@

.venv/with-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# Compiles once what several processes would each compile. With nothing changed it only loads.
kernels: .venv/installed
	$(BIN)/python -c 'from betabucket_server.rpc.warmup import warm_up; warm_up()'

# Generated code refuses a runtime older than its generator, so the generator is an old one.
$(PROTOC)/installed:
	$(PYTHON) -m venv $(PROTOC)
	$(PROTOC)/bin/python -m pip install --quiet grpcio-tools==1.71.0
	touch $@

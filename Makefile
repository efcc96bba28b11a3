PYTHON ?= python3
BIN := .venv/bin
PROTOC := .tools/protoc
PROTOS := $(wildcard protos/betabucket/v1/*.proto)

# Generates into the folder $(1): protobuf's code, then the client's typed classes.
define generate
	mkdir -p $(1)/betabucket/_generated
	$(PROTOC)/bin/python -m grpc_tools.protoc -Iprotos $(PROTOS) \
		--python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) \
		--descriptor_set_out=.tools/descriptors --include_source_info
	$(BIN)/python protos/generate_client.py .tools/descriptors $(1)/betabucket/_generated
endef

.PHONY: kernels run demo test lint protos check-protos bench bench-release bench-regret faults

run: .venv/installed
	$(BIN)/betabucket serve $(ARGS)

demo: .venv/installed
	$(BIN)/betabucket demo

test: .venv/with-test kernels
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/buf lint protos
	$(BIN)/buf breaking protos --against tests/upgrades/released-protos.binpb

protos: $(PROTOC)/installed .venv/installed
	$(call generate,client)

check-protos: $(PROTOC)/installed .venv/installed
	rm -rf .tools/generated
	$(call generate,.tools/generated)
	diff -r -x __init__.py -x __pycache__ .tools/generated/betabucket/v1 client/betabucket/v1
	diff -r -x __init__.py -x __pycache__ .tools/generated/betabucket/_generated client/betabucket/_generated

bench: .venv/with-bench kernels
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-release: .venv/installed .venv/kernels
	$(BIN)/python -m benchmarks.against_release $(ARGS)

bench-regret: .venv/installed kernels
	$(BIN)/python -m benchmarks.regret $(ARGS)

faults: .venv/with-test kernels
	$(BIN)/python -m tests.faults $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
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

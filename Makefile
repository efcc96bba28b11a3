PYTHON ?= python3
BIN := .venv/bin
PROTOC := .tools/protoc
PROTOS := $(wildcard protos/betabucket/v1/*.proto)
GENERATE = $(PROTOC)/bin/python -m grpc_tools.protoc -Iprotos $(PROTOS)

.PHONY: run demo test lint protos check-protos bench bench-regret faults

run: .venv/installed .venv/kernels
	$(BIN)/betabucket serve $(ARGS)

demo: .venv/installed .venv/kernels
	$(BIN)/betabucket demo

test: .venv/with-test .venv/kernels
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/buf lint protos

protos: $(PROTOC)/installed
	$(GENERATE) --python_out=client --pyi_out=client --grpc_python_out=client

check-protos: $(PROTOC)/installed
	rm -rf .tools/generated && mkdir .tools/generated
	$(GENERATE) --python_out=.tools/generated --pyi_out=.tools/generated --grpc_python_out=.tools/generated
	diff -r -x __init__.py -x __pycache__ .tools/generated/betabucket/v1 client/betabucket/v1

bench: .venv/with-bench .venv/kernels
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-regret: .venv/installed .venv/kernels
	$(BIN)/python -m benchmarks.regret $(ARGS)

faults: .venv/with-test .venv/kernels
	$(BIN)/python -m tests.faults $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/with-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# numba's cache misses a change in a kernel that another file calls, so start it afresh.
.venv/kernels: .venv/installed $(shell find server -name "*.py")
	find server -name '*.nb[ic]' -delete
	$(BIN)/python -c 'from betabucket_server.rpc.warmup import warm_up; warm_up()'
	touch $@

# Generated code refuses a runtime older than its generator, so the generator is an old one.
$(PROTOC)/installed:
	$(PYTHON) -m venv $(PROTOC)
	$(PROTOC)/bin/python -m pip install --quiet grpcio-tools==1.71.0
	touch $@

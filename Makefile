# `make bench` and `make test` each set a fresh machine up first.
#   make bench BOARD=mps3-an547 RUNTIME=builtin-gcc ARGS=--hil-strict
#   make bench BOARD=esp32s3 VIRTUAL=1
PYTHON ?= python3
VENV := .venv
PIP := $(VENV)/bin/python -m pip --disable-pip-version-check --quiet
COMPILE := $(VENV)/bin/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: bench test test-slow programs renode venv venv-convert lock

bench: venv $(if $(VIRTUAL),$(if $(filter-out esp32s3,$(BOARD)),renode))
	@scripts/system-packages qemu $(if $(filter %gcc,$(RUNTIME)),arm-gcc) $(if $(HIL_TFLM_LIB),arm-g++) $(if $(filter esp%,$(BOARD)),xtensa-gcc)
	$(VENV)/bin/tox -e bench -- $(addprefix --board ,$(BOARD)) $(addprefix --runtime ,$(RUNTIME)) $(if $(VIRTUAL),--virtual) $(ARGS)

test: programs
	$(VENV)/bin/tox run-parallel --parallel all --parallel-live -e lint,types,tests

test-slow: programs
	$(VENV)/bin/tox -e slow

programs: venv renode
	@scripts/system-packages qemu qemu-user arm-gcc arm-g++ xtensa-gcc xtensa-libc git jq chromium chromium-headless-shell pdftotext ser2net
	@scripts/conda-package $(VENV)/actionlint actionlint actionlint

renode: venv
	@scripts/conda-package $(VENV)/renode renode renode-cli=1.16.1

venv: $(VENV)/installed
$(VENV)/installed: pyproject.toml requirements/dev.txt
	@PYTHON=$(PYTHON) scripts/system-packages venv
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --no-deps --requirement requirements/dev.txt
	@# Apart, because with labgrid in one environment it makes every test skip.
	$(PIP) install --no-deps --upgrade --target $(VENV)/embedded pytest-embedded==2.9.3 pytest-embedded-serial==2.9.3
	$(PIP) install --no-deps --no-build-isolation --editable .
	@touch $@

# TensorFlow, for training and the slow tests.
venv-convert: $(VENV)/installed-convert
$(VENV)/installed-convert: $(VENV)/installed requirements/convert.txt
	$(PIP) install --no-deps --requirement requirements/convert.txt
	@touch $@

lock:
	$(COMPILE) pyproject.toml --group dev --extra ethos-u --extra joulescope --extra labgrid --extra onnx --extra ppk2 --extra convert -o requirements/convert.txt
	$(COMPILE) pyproject.toml --group dev --extra ethos-u --extra joulescope --extra labgrid --extra onnx --extra ppk2 --constraint requirements/convert.txt -o requirements/dev.txt

# Short names for the usual jobs. CMake does the building; pip fetches it if it is missing or old.
PYTHON ?= python3
BUILD ?= build
VENV ?= .venv
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
FUZZ_SECONDS ?= 60
# The states that clang's analyzer explores in one function. Its own 225000 takes a quarter of an hour.
ANALYZER_STATES ?= 20000
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=

export PATH := $(abspath $(VENV))/bin:$(PATH)
TOOLS := $(abspath $(VENV))/bin
CMAKE := $(shell cmake --version 2>/dev/null | grep -qE 'version (3\.(1[89]|[2-9][0-9])|[4-9])' \
    && command -v cmake || echo $(TOOLS)/cmake)
C_FILES = $(shell find cli examples include src tests -name '*.[ch]' ! -name '*.gen.*')

MAKEFLAGS += --no-print-directory

.PHONY: all demo test test-ports test-targets golden outcomes web lint format bench fuzz install clean

all: | $(CMAKE)
	$(CMAKE) -S . -B $(BUILD) -DCMAKE_RULE_MESSAGES=OFF $(CMAKE_FLAGS)
	$(CMAKE) --build $(BUILD) --parallel $(JOBS)

# Four kinds of trouble. Finding a fault is exit status 1. None of this needs ONNX Runtime.
demo: all
	@echo; echo "== It does not load"
	$(BUILD)/onnxmend check examples/swin.onnx || test $$? = 1
	$(BUILD)/onnxmend fix examples/swin.onnx
	$(BUILD)/onnxmend check examples/swin.fixed.onnx
	@echo; echo "== It fails at another size"
	$(BUILD)/onnxmend fix examples/encoder.onnx
	@echo; echo "== It must become float16, and not overflow"
	$(BUILD)/onnxmend fix examples/encoder.fixed.onnx --half -o examples/encoder.half.fixed.onnx
	@echo; echo "== My runtime refuses it"
	$(BUILD)/onnxmend fix examples/encoder.fixed.onnx --target tensorrt:8.6 -o examples/encoder.trt.fixed.onnx
	@echo; echo "== The numbers are wrong. With ONNX Runtime installed, try:"
	@echo "$(BUILD)/onnxmend diff examples/encoder.converted.onnx examples/encoder.onnx"

test: all $(VENV)/tests.done
	ONNXMEND_PROGRAM=$(BUILD)/onnxmend $(TOOLS)/python -m pytest -q -n $(JOBS) --dist worksteal $(PYTEST_FLAGS)

# Windows under Wine, Arm under qemu, macOS only compiled, the page in Chromium, and the wheel.
test-ports: all $(VENV)/tests.done $(VENV)/tools.done
	JOBS=$(JOBS) tests/ports/run.sh

# TensorRT-RTX, OpenVINO and OpenCV judge what is repaired for them.
test-targets: all $(VENV)/tests.done
	ONNXMEND_PROGRAM=$(BUILD)/onnxmend .ci/targets

# Writes the expected diagnostics again. Read the diff before you commit it.
golden: all $(VENV)/tests.done
	ONNXMEND_PROGRAM=$(BUILD)/onnxmend $(TOOLS)/python -m pytest -q tests/test_golden.py --write-golden

# Records each corpus case's outcome again. Read the diff before you commit it.
outcomes: all $(VENV)/tests.done
	rm -rf $(BUILD)/cases && mkdir $(BUILD)/cases
	for archive in corpus/*.tar.xz; do tar -xf $$archive -C $(BUILD)/cases; done
	$(TOOLS)/python tools/outcomes.py $(BUILD)/cases --tool $(BUILD)/onnxmend --write

# The page, as a static folder. Debian's Emscripten needs modules that only Debian's Node.js finds.
web: export NODE_PATH := $(NODE_PATH):/usr/share/nodejs
web: | $(CMAKE)
	emcmake $(CMAKE) -S . -B build-web -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_RULE_MESSAGES=OFF $(CMAKE_FLAGS)
	$(CMAKE) --build build-web --parallel $(JOBS)
	@echo "See it with: $(PYTHON) -m http.server --bind 127.0.0.1 -d build-web/site"

lint: all $(VENV)/tests.done $(VENV)/tools.done
	@$(TOOLS)/clang-format --dry-run -Werror $(C_FILES)
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy
	@echo $(filter-out src/base/windows/%,$(filter %.c,$(C_FILES))) | xargs -n 1 -P $(JOBS) $(TOOLS)/clang-tidy --quiet -p $(BUILD) \
	    --extra-arg=-I$(CURDIR)/include --extra-arg=-I$(CURDIR)/src \
	    --extra-arg=-fno-caret-diagnostics \
	    $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STATES))

format: $(VENV)/tools.done
	@$(TOOLS)/clang-format -i $(C_FILES)
	$(TOOLS)/ruff format

bench: $(VENV)/tests.done $(VENV)/bench.done
	$(MAKE) BUILD=build-release CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Release
	$(TOOLS)/python bench/run.py --tool build-release/onnxmend
	$(TOOLS)/python bench/diff.py --tool build-release/onnxmend
	$(TOOLS)/python bench/half.py --tool build-release/onnxmend

fuzz: $(VENV)/tests.done
	tests/fuzz/run.sh $(FUZZ_SECONDS)

install: all
	$(CMAKE) --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf build build-* examples/*.fixed.onnx

# Debian's Python may lack ensurepip; the system's pip can then put itself into the environment.
$(TOOLS)/pip:
	$(PYTHON) -m venv $(VENV) || { $(PYTHON) -m venv --without-pip $(VENV) && \
	    pip3 --python $(TOOLS)/python install -q pip; }

$(TOOLS)/cmake: | $(TOOLS)/pip
	$(TOOLS)/pip install -q --disable-pip-version-check cmake

$(VENV)/%.done: %/requirements.txt | $(TOOLS)/pip
	$(TOOLS)/pip install -q --disable-pip-version-check --no-compile -r $<
	touch $@

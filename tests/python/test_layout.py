"""Rules about which source files may use what."""

import re

from conftest import ROOT

SOURCES = [
    path
    for folder in ("include", "src", "cli", "python/bindings")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".h", ".cc", ".cu")
]

# A header of the form <name.h> that is not one of these is taken to be the system's.
PORTABLE = re.compile(
    r"(fast_float|fmt|freetype|hwy|nanobind|openssl|tbb)/.*"
    r"|(cu(da|blas|fft|solver)\w*|fftw3|hdf5|lz4|lzf|png|tiffio|unzip|xxhash)\.h"
    r"|(cbor|httplib|zlib|zstd|stdbool|stdint)\.h"
)


def files_that(break_rule):
    return {path.relative_to(ROOT).as_posix() for path in SOURCES if break_rule(path.read_text())}


def headers(text):
    return re.findall(r"^\s*#\s*include\s*<([^>]+)>", text, re.MULTILINE)


def uses_the_system(text):
    return re.search(r'"/(proc|sys)/', text) or any(
        name == "csignal" or (name.endswith(".h") and not PORTABLE.fullmatch(name))
        for name in headers(text)
    )


def test_only_core_os_uses_the_system():
    users = files_that(uses_the_system)
    assert "src/core/os/file.cc" in users
    assert [name for name in users if not name.startswith("src/core/os/")] == []


def test_no_header_exposes_the_system():
    assert [name for name in files_that(uses_the_system) if name.endswith(".h")] == []


def test_only_the_thread_runner_uses_onetbb():
    assert files_that(lambda text: re.search(r"\btbb(/|::)", text)) == {"src/core/threads.cc"}


def test_only_one_file_parses_numbers():
    parsers = re.compile(r"\b(from_chars|strto(d|f|u?ll?)|sto(d|f|i|u?ll?)|ato[fil]|sscanf)\(")
    assert files_that(parsers.search) == {"src/core/text.cc"}

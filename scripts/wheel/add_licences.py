"""Adds to a repaired wheel the licence of each package whose code it holds."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

# These are compiled in, so no library in the wheel shows them.
COMPILED_IN = (
    "CLI/CLI.hpp",
    "DejaVuSans.ttf",
    "Eigen/Core",
    "boost/version.hpp",
    "fast_float/fast_float.h",
    "httplib.h",
    "nlohmann/json.hpp",
    "xxhash.h",
    "zmq.hpp",
)
RENAMED = {"libgcc_hwy.so.1": "libgcc_s.so.1"}


def from_conda(prefix: Path, files: list[str], target: Path) -> None:
    records = [json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    for file in [*files, "libstdc++.a"] if sys.platform == "linux" else files:
        owner = next(r for r in records if any(x.endswith(f"/{file}") for x in r["files"]))
        folder = target / "bundled" / owner["name"]
        folder.mkdir(exist_ok=True)
        (folder / "PACKAGE").write_text("{name} {version} {build}: {license}\n".format(**owner))
        if (texts := Path(owner["link"]["source"]) / "info/licenses").exists():
            shutil.copytree(texts, folder, dirs_exist_ok=True)


def from_debian(files: list[str], target: Path) -> None:
    for file in files:
        owners = subprocess.check_output(["dpkg-query", "--search", f"*/{file}"], text=True)
        package = owners.split(":")[0]
        shutil.copy(f"/usr/share/doc/{package}/copyright", target / "bundled" / package)
    # Debian's copyright files refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", target / "common-licenses")


def add_licences(unpacked: Path) -> None:
    libraries = [*unpacked.glob("assay.libs/*"), *unpacked.glob("assay/.dylibs/*")]
    # auditwheel puts a hash into each library's name.
    names = [re.sub(r"-[0-9a-f]{8}\.", ".", library.name) for library in libraries]
    files = [*COMPILED_IN, *(RENAMED.get(name, name) for name in names)]
    target = next(unpacked.glob("assay-*.dist-info")) / "licenses"
    (target / "bundled").mkdir(parents=True)
    if prefix := os.environ.get("ASSAY_LIBRARIES"):
        from_conda(Path(prefix), files, target)
    else:
        from_debian(files, target)
    for file in metadata.files("nanobind") or ():
        if file.match("*.dist-info/licenses/LICENSE"):
            (target / "bundled/nanobind").write_text(file.read_text())


def main(wheel: Path) -> None:
    tool = [sys.executable, "-m", "wheel"]
    with TemporaryDirectory() as folder:
        subprocess.check_output([*tool, "unpack", "--dest", folder, wheel])
        (unpacked,) = Path(folder).iterdir()
        add_licences(unpacked)
        subprocess.check_output([*tool, "pack", "--dest-dir", wheel.parent, unpacked])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

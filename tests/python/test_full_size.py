import importlib.util
import shutil

import oracle
import pytest
from conftest import BUILD, ROOT, run_json


@pytest.mark.long
def test_a_19_gb_scan(tmp_path):
    spec = importlib.util.spec_from_file_location("full_scan", ROOT / "benchmarks/full_scan.py")
    full_scan = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(full_scan)
    master = full_scan.write_full_scan(BUILD / "assay", tmp_path / "scan")
    options = (*full_scan.CALIBRATION, "--scan-shape", "512x512", "--memory", "5G")
    found = run_json("ssb", master, *options, "-o", tmp_path / "r.h5")
    shutil.rmtree(tmp_path / "scan")
    assert oracle.wavefront_error(found["aberrations"], full_scan.ABERRATIONS, 300, 30) <= 0.05
    assert oracle.angle_between(found["rotation_deg"], 133) <= 1
    assert (found["upsampling_factor"], found["fallbacks"], found["warnings"]) == (3, 0, [])

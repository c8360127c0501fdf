# SPDX-License-Identifier: GPL-2.0
"""The module's flags keep rustc from a miscompilation that is known to hit code like ours."""

from pathlib import Path

from harness.shell import run
from source.kbuild import rustc_command


def test_a_comparison_that_is_stored_and_tested_is_kept(tmp_path):
    flags = [word for word in rustc_command() if word.startswith(("-Zmir", "-Copt-level"))]
    source, program = Path(__file__).with_name("comparison.rs"), tmp_path / "comparison"
    run("env", "RUSTC_BOOTSTRAP=1", "rustc", "--edition=2021", *flags, "-o", program, source)
    assert run(program).strip() == "1"

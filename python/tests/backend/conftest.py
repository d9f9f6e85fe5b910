"""These tests need a process in which JAX runs on tanjit: `JAX_PLATFORMS=tanjit pytest python/tests/backend`."""

import os

if os.environ.get("JAX_PLATFORMS") == "tanjit":
    os.environ.update(JAX_NUM_CPU_DEVICES="4", TANJIT_JAX_FALLBACK="0")
else:
    collect_ignore_glob = ["*.py"]

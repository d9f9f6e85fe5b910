"""Writes the fixtures that NumPy and the safetensors package make. It needs `ml_dtypes` too.

The files `tree.*` are tanjit's own. They pin the format, and are never made again.
"""

import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

here = Path(__file__).parent
weight = np.arange(6, dtype=np.float32).reshape(2, 3)
arrays = {"layer.weight": weight, "steps": np.array(7), "mask": np.array([True, False])}
brain = np.array([1.5, -2], ml_dtypes.bfloat16)

np.savez(here / "stored.npz", **arrays)
np.savez_compressed(here / "deflated.npz", **{**arrays, "layer.weight": weight.astype(">f4", "F")})
np.savez(here / "unnamed.npz", weight, brain, config={"pickled": True})
save_file({**arrays, "brain": brain}, here / "package.safetensors", metadata={"by": "package"})

# With these limits a small archive has the records of one over 4 GiB.
zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 1
np.savez(here / "zip64.npz", **arrays)

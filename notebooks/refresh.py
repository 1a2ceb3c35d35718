"""Rerun the notebooks, or only those named: ``python notebooks/refresh.py [FILE ...]``.

What is saved has no timings, no machine's details and small pictures, so an unchanged result makes no diff.
"""

import os
import sys
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def shrunk(picture: str) -> str:
    small = BytesIO()
    image = Image.open(BytesIO(b64decode(picture))).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return b64encode(small.getvalue()).decode()


os.environ.pop("MPLBACKEND", None)  # another backend would drop the pictures
for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {}
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            if "image/png" in data:
                data["image/png"] = shrunk(data["image/png"])
            if "text/html" in data:
                del data["text/plain"]  # the same again
    nbformat.write(notebook, path)

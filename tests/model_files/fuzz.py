"""Fuzz load_model with mutated files that have valid checksums: `python tests/model_files/fuzz.py COUNT [SEED]`.

Each model that loads is also used for prediction. The script prints the counts of rejected and loaded files.
Any exception other than ValueError terminates it.
"""

import io
import json
import os
import random
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from nash_stacking import load_model, read_new_rows, write_predictions
from nash_stacking.serialization.archive import ArrayStore, pack_archive, unpack_archive

SAMPLE_PATHS = sorted(Path(__file__).parent.glob("version_*/*.nash"))
JSON_VALUES = [None, True, -1, 0, 1, 2, 7, 10**6, 2**31, 2**64, -0.5, 1e300, "", "date", "category", [], [0], [[]], {}]
ARRAY_VALUES = [0, 1, 2, -1, 255, 10**4, 2**31 - 1, -(2**31), np.inf, np.nan]


def iter_container_keys(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from iter_container_keys(node[key])


def mutate_model_file(sample_path, rng):
    model_json, array_store = unpack_archive(io.BytesIO(sample_path.read_bytes()))
    arrays = {name: stored_array for name, (stored_array,) in array_store.chunks.items()}
    mutation = rng.choice(["replace", "replace", "remove", "swap", "number", "number", "flip"])
    if mutation in ("replace", "remove"):
        section = rng.choice([model_json, model_json["schema"], model_json["record"], {"": model_json["settings"]}])
        is_top_level = section is model_json and rng.random() < 0.5
        container, key = rng.choice(
            [(model_json, key) for key in model_json] if is_top_level else list(iter_container_keys(section))
        )
        container[key] = json.loads(json.dumps(rng.choice(JSON_VALUES)))
        if mutation == "remove":
            del container[key]
    else:
        array = arrays[rng.choice([name for name in ("bool", "int32", "int32", *arrays) if len(arrays[name])])]
        index = rng.randrange(len(array) - 3)
        if mutation == "swap":
            array[[index, index + 3]] = array[[index + 3, index]]
        elif mutation == "flip":
            array.view(np.uint8)[index] ^= 1 << rng.randrange(8)
        else:
            array[index] = np.array(rng.choice(ARRAY_VALUES)).astype(array.dtype)
    return pack_archive(model_json, ArrayStore(arrays))


def main(file_count, seed=0):
    rng = random.Random(seed)
    loaded_count = 0
    with tempfile.TemporaryDirectory() as temp_directory, warnings.catch_warnings(action="ignore"):
        # Recompile with bounds checks, so that an out-of-bounds index raises even where it would not crash.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=temp_directory)
        from nash_stacking.learners import trees

        path = Path(temp_directory, "forged.nash")
        for _ in range(file_count):
            sample_path = rng.choice(SAMPLE_PATHS)
            path.write_bytes(mutate_model_file(sample_path, rng))
            trees._MIN_COMPILED_TRAVERSALS = rng.choice([0, np.inf])
            try:
                model = load_model(path)
            except ValueError as error:
                assert "\n" not in str(error), error
                assert "index is out of bounds" not in str(error), error  # Numba's IndexError message.
                continue
            loaded_count += 1
            with suppress(ValueError):
                X_new = read_new_rows(sample_path.with_name(f"{sample_path.stem}_rows.csv"), like=model)
                write_predictions(model, pd.concat([X_new] * 3), Path(temp_directory, "risks.csv"))
                model._repr_html_()
    print(file_count - loaded_count, loaded_count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

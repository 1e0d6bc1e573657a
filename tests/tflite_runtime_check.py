"""Runs .tflite files in tflite-runtime 2.14, which needs Python 3.11 and numpy 1. Does not import ctgen.

Usage: python tests/tflite_runtime_check.py DIRECTORY

Beside each NAME.tflite, NAME.npz holds real `inputs`, the `expected` outputs and the largest absolute
error allowed with each set of kernels. `python -m tests.tflite_cases DIRECTORY` writes them.
"""

import sys
from pathlib import Path

import numpy as np

KERNELS = {"reference": "BUILTIN_REF", "default": "AUTO"}


def run_file(runtime, content, kernels, inputs):
    """Return the real outputs for real `inputs`; `runtime` is a TFLite interpreter module."""
    resolver = runtime.OpResolverType[KERNELS[kernels]]
    interpreter = runtime.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    if source["dtype"] == np.int8:
        scale, zero_point = source["quantization"]
        inputs = np.clip(np.rint(inputs / scale) + zero_point, -128, 127)
    outputs = []
    for row in inputs.astype(source["dtype"]):
        interpreter.set_tensor(source["index"], row[None])
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(result["index"])[0].astype(np.float32))
    scale, zero_point = result["quantization"]
    return (np.array(outputs) - np.float32(zero_point)) * np.float32(scale or 1)


def check_directory(runtime, directory):
    """Print each file's errors and return the exit status."""
    paths, failure_count = sorted(directory.glob("*.tflite")), 0
    if not paths:
        print(f"{directory} has no .tflite file")
        return 1
    for path in paths:
        with np.load(path.with_suffix(".npz")) as case:
            for kernels in KERNELS:
                outputs = run_file(runtime, path.read_bytes(), kernels, case["inputs"])
                errors, tolerance = np.abs(outputs - case["expected"]), case[f"{kernels}_tolerance"]
                passed = outputs.shape == case["expected"].shape and (errors <= tolerance).all()
                failure_count += not passed
                print(
                    f"{'ok' if passed else 'MISMATCH'}: {path.name}, {kernels} kernels: "
                    f"largest error {errors.max():.3g}, tolerance {tolerance.max():.3g}"
                )
    return 1 if failure_count else 0


if __name__ == "__main__":
    from tflite_runtime import interpreter as tflite_runtime

    sys.exit(check_directory(tflite_runtime, Path(sys.argv[1])))

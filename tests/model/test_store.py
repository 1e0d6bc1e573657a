import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctgen.api.load import load
from ctgen.common.errors import InputError
from ctgen.model.model import quantize_model
from ctgen.model.store import (
    encode_model,
    encode_quantized_model,
    get_builtin_names,
    read_model,
    read_quantized_model,
    save_model,
)
from tests.support import generate_model

SMALL = encode_model(generate_model((2, 2)))


def rewrite_member(path, member, change):
    with zipfile.ZipFile(io.BytesIO(SMALL)) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


def encode_npy(array, **options):
    np.save(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


@pytest.mark.parametrize("name", get_builtin_names())
def test_a_saved_model_is_complete(name, tmp_path):
    model = load(name)
    save_model(model, tmp_path / "copy.ctgen")
    copy = read_model(tmp_path / "copy.ctgen")
    assert encode_model(copy) == encode_model(model)
    assert (copy.task, copy.scores, copy.training) == (model.task, model.scores, model.training)
    assert copy.scores and copy.training


def test_an_exports_copy_keeps_its_integer_graph(tmp_path):
    quantized = quantize_model(generate_model((8, 20, 20, 3), "tanh", uneven=True), "w8a8")
    (tmp_path / "m").write_bytes(encode_quantized_model(quantized))
    copy = read_quantized_model(tmp_path / "m")
    np.testing.assert_array_equal(copy.run(copy.test_vectors), quantized.run(quantized.test_vectors))


def test_a_pickle_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path = rewrite_member(
        tmp_path / "m", "array2.npy", lambda _: encode_npy(np.array([Trap()]), allow_pickle=True)
    )
    with pytest.raises(InputError, match="not plain numbers"):
        read_model(path)
    assert not (tmp_path / "ran").exists()


def change_fields(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("model.json", change_fields(format=3), "format 3 .* upgrade ctgen"),
        ("model.json", change_fields(kind="os"), "task 'os' is unknown"),
        ("model.json", lambda text: text.replace(b'"relu"', b'"gelu"'), "gelu"),
        ("model.json", lambda text: text.replace(b'"dense"', b'"eval"'), "operator 'eval' is unknown"),
        ("model.json", lambda text: text.replace(b'"input"', b'"other"'), "graph does not fit"),
        ("model.json", change_fields(task={"input_size": "2"}), "damaged"),
        ("array3.npy", lambda _: encode_npy(np.array([0, np.nan])), r"layer 1, bias \[1\] is NaN"),
        ("array3.npy", lambda _: encode_npy(np.zeros(5)), "do not fit"),
        ("vectors.npy", lambda _: encode_npy(np.zeros((4, 9))), "vectors"),
        ("vectors.npy", lambda _: encode_npy(np.zeros((4, 2), np.int16)), "vectors"),
        ("array3.npy", lambda old: old.replace(b"(2,), }         ", b"(99999999999,),}"), "damaged"),
        ("array3.npy", lambda _: bytes(257 << 20), "limit of 256 MB"),
    ],
)
def test_damage_is_named(member, change, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_model(rewrite_member(tmp_path / "m.ctgen", member, change))


@given(st.integers(0, len(SMALL) - 1), st.integers(1, 255), st.booleans())
def test_any_damage_is_refused_or_harmless(tmp_path_factory, offset, flip, cut):
    path = tmp_path_factory.getbasetemp() / "damaged.ctgen"
    path.write_bytes(SMALL[:offset] + (b"" if cut else bytes([SMALL[offset] ^ flip]) + SMALL[offset + 1 :]))
    try:
        assert encode_model(read_model(path)) == SMALL
    except InputError as error:
        assert path.name in str(error)

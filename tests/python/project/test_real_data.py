"""Data as people bring it, through each function that takes it."""

import codecs
import gzip
import io
import json
import os
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import oarlock as paddle
from oarlock import nn
from oarlock.io import DataLoader, Subset, SubsetRandomSampler, TensorDataset
from oarlock.static import InputSpec
from oarlock.vision import datasets
from support import ROOT
from support.image_files import cifar_batch, idx, pixels, write_archive
from support.saving import round_trip
from test_commands import python, stripes  # noqa: F401
from test_gpt2 import SCRIPT, WORDS, tiny  # noqa: F401

TABLE = np.arange(1, 7, dtype="float32").reshape(2, 3)
ORDER = np.array([2, 0, 1])


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    memory = bytearray(b"\0" + array.tobytes())
    return np.frombuffer(memory, array.dtype, offset=1).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("tag", "uint8")])
    records["value"] = array
    return records["value"]


def mapped(array):
    with open(os.memfd_create("array"), "w+b") as file:
        array.tofile(file)
        return np.memmap(file, array.dtype, "r", shape=array.shape)


def labelled(array):
    """The rows' labels are not their positions, as after sorting or shuffling."""
    kind = pd.Series if array.ndim == 1 else pd.DataFrame
    return kind(array, index=np.arange(len(array))[::-1])


ARRAYS = {
    "Fortran": np.asfortranarray,
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "field": field_of_records,
    "mapped": mapped,
}
NULLABLE = {"b": "boolean", "i": "Int64", "f": "Float32"}
FORMS = ARRAYS | {
    "pandas": labelled,
    "nullable pandas": lambda array: labelled(array).astype(NULLABLE[array.dtype.kind]),
}


def assert_holds(tensor, array):
    assert isinstance(tensor, paddle.Tensor)
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


def written_by(write):
    def door(data):
        tensor = paddle.zeros([2, 3])
        write(tensor, data)
        return tensor

    return door


def as_weight(data):
    layer = nn.Linear(2, 3, bias_attr=False)
    layer.set_state_dict({"weight": data})
    return layer.weight


def as_moment(data):
    weight = paddle.create_parameter([2, 3], "float32")
    adam = paddle.optimizer.Adam(parameters=[weight])
    weight.sum().backward()
    adam.step()
    (key,) = (key for key in adam.state_dict() if "moment1" in key)
    adam.set_state_dict(adam.state_dict() | {key: data})
    return adam.state_dict()[key]


def as_prediction(data):
    model = paddle.Model(nn.ReLU())
    model.prepare()
    return paddle.to_tensor(model.predict_batch([data])[0])


DOORS = {
    "to_tensor": paddle.to_tensor,
    "Tensor": paddle.Tensor,
    "assign": paddle.assign,
    "right operand": lambda data: paddle.ones([2, 3]) * data,
    "argument": lambda data: paddle.add(paddle.zeros([2, 3]), data),
    "matmul": lambda data: paddle.eye(2) @ data,
    "set_value": written_by(lambda tensor, data: tensor.set_value(data)),
    "setitem": written_by(lambda tensor, data: tensor.__setitem__(..., data)),
    "Layer.set_state_dict": as_weight,
    "Optimizer.set_state_dict": as_moment,
    "initializer": lambda data: nn.Linear(2, 3, nn.initializer.Assign(data)).weight,
    "collation": lambda data: next(iter(DataLoader([(data,), (data,)], batch_size=2)))[0][1],
    "TensorDataset": lambda data: next(iter(DataLoader(TensorDataset([data]), batch_size=2)))[0],
    "Model": as_prediction,
}


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("form", FORMS)
def test_values_arrive(form, door):
    assert_holds(DOORS[door](FORMS[form](TABLE)), TABLE)


@pytest.mark.parametrize("form", ARRAYS)
def test_an_array_on_the_left_gives_a_tensor(form):
    assert_holds(ARRAYS[form](TABLE) * paddle.ones([2, 3]), TABLE)
    assert_holds(ARRAYS[form](TABLE[0]) < paddle.to_tensor(TABLE), TABLE[0] < TABLE)


def test_a_table_on_the_left_gives_a_table():
    table = pd.DataFrame({"a": [1.0, 3.0], "b": [4.0, 6.0]})
    table -= paddle.to_tensor([2.0, 5.0])
    assert table["a"].tolist() == [-1, 1]


@pytest.mark.parametrize("form", FORMS)
def test_indices_masks_and_comparisons(form):
    order, mask, row = map(FORMS[form], (ORDER, ORDER > 0, TABLE[0]))
    x = paddle.to_tensor(TABLE)
    assert_holds(x[:, order], TABLE[:, ORDER])
    assert_holds(x[:, mask], TABLE[:, ORDER > 0])
    assert_holds(x == row, TABLE[0] == TABLE)
    assert_holds(x > row, TABLE[0] < TABLE)
    x[1, order] = row
    assert x[1].tolist() == [2, 3, 1]


@pytest.mark.parametrize("form", FORMS)
def test_constants_and_inputs_of_a_saved_program(form, tmp_path):
    table, order = FORMS[form](TABLE), FORMS[form](ORDER)
    program = round_trip(tmp_path, lambda x: (x + table)[:, order], InputSpec([None, 3]))
    assert_holds(program(table), 2 * TABLE[:, ORDER])


@pytest.mark.parametrize("form", ARRAYS)
def test_arrays_in_a_checkpoint(form):
    stream = io.BytesIO()
    paddle.save({"table": ARRAYS[form](TABLE)}, stream)
    stream.seek(0)
    assert_holds(paddle.load(stream)["table"], TABLE)


@pytest.mark.parametrize("form", ARRAYS)
def test_dlpack_shares_what_it_can_and_copies_the_rest(form, tmp_path):
    array = ARRAYS[form](TABLE.copy())
    tensor = paddle.from_dlpack(array)
    assert_holds(tensor, TABLE)
    paddle.save_safetensors({"table": tensor}, tmp_path / "file")
    assert_holds(paddle.load_safetensors(tmp_path / "file")["table"], TABLE)
    tensor.zero_()
    if form in ("Fortran", "negative strides"):
        assert not array.any()
    else:
        np.testing.assert_array_equal(array, TABLE)
        cause = {"big-endian": form, "read-only": form, "mapped": "read-only"}.get(form, "aligned")
        with pytest.raises(ValueError, match=f"{cause}.*copy=False"):
            paddle.from_dlpack(array, copy=False)


def test_dlpack_copies_an_aligned_field_whose_stride_is_no_whole_element():
    records = np.array([(1j, 0), (2j, 0)], [("value", "complex64"), ("tag", "int32")])
    assert paddle.from_dlpack(records["value"]).tolist() == [1j, 2j]
    with pytest.raises(ValueError, match="strides"):
        paddle.from_dlpack(records["value"], copy=False)


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        ([1, 2.5, True], "float32", [1, 2.5, 1]),
        ([True, 2**53 + 1], "int64", [1, 2**53 + 1]),
        ([np.int8(1), np.float16(0.5), 3], "float32", [1, 0.5, 3]),
        ([np.array([1, 2]), (0.5, 4)], "float32", [[1, 2], [0.5, 4]]),
        ([paddle.to_tensor(0.5), 2], "float32", [0.5, 2]),
        ([2**70, 0.5], "float32", [2**70, 0.5]),
        ([Decimal("1.5"), Fraction(1, 4), 2], "float32", [1.5, 0.25, 2]),
        ([Fraction(1, 4), 2j], "complex64", [0.25, 2j]),
        (np.array([True, 2**53 + 1], object), "int64", [1, 2**53 + 1]),
        (np.array([True, np.False_], object), "bool", [True, False]),
        (pd.Series([3, 1], dtype="category"), "int64", [3, 1]),
        (pd.DataFrame({"count": [1], "size": [0.1]}), "float64", [[1, 0.1]]),
        (pd.get_dummies(pd.DataFrame({"size": [0.5], "kind": ["a"]})), "float32", [[0.5, 1]]),
    ],
)
def test_mixed_numbers(data, dtype, values):
    assert_holds(paddle.to_tensor(data), np.array(values, dtype))


def test_a_dtype_that_is_asked_for_loses_no_digits_on_the_way():
    assert paddle.to_tensor([Decimal("0.1"), 2**70], "float64").tolist() == [0.1, 2**70]
    assert paddle.to_tensor([2**70], "float64").tolist() == [2**70]
    assert paddle.to_tensor([Decimal(2**53 + 1), 2.5], "int64").tolist() == [2**53 + 1, 2]


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        ([[1, 2], [None, 4]], TypeError, "None at [1, 0] is not a number"),
        (pd.DataFrame({"size": [1.0], "city": ["北京"]}), TypeError, "'北京' at [0, 1]"),
        (pd.Series([Decimal(1), "2"]), TypeError, "'2' at [1]"),
        (pd.Series([True, None], dtype="boolean"), TypeError, "<NA> at [1]"),
        (pd.Series(pd.to_datetime(["2020-01-01"])), ValueError, "datetime64"),
        (np.array([1, np.timedelta64(1, "s")], object), TypeError, "at [1] is not a number"),
        ([1, 2**70], ValueError, "too large for int64"),
    ],
)
def test_what_is_no_number_is_named(data, error, words):
    with pytest.raises(error, match=re.escape(words)):
        paddle.to_tensor(data)


def test_pandas_rows_go_by_position_and_not_by_label():
    data = TensorDataset([labelled(ORDER), paddle.to_tensor(ORDER)])
    assert [(int(a), int(b)) for a, b in data] == [(2, 2), (0, 0), (1, 1)]
    assert list(Subset("abc", labelled(ORDER))) == ["c", "a", "b"]
    assert sorted(SubsetRandomSampler(pd.Series([7, 5], index=[10, 20]))) == [5, 7]


def test_rows_of_a_table_come_from_a_worker():
    rows = [(row,) for _, row in pd.DataFrame(TABLE, columns=list("abc")).iterrows()]
    ((batch,),) = DataLoader(rows, batch_size=2, num_workers=1)
    assert_holds(batch, TABLE)


def test_a_metric_takes_columns_and_model_explains_a_bare_table():
    precision = paddle.metric.Precision()
    precision.update(pd.Series([0.9, 0.8, 0.1]), labelled(np.array([1, 0, 0])))
    assert precision.accumulate() == 0.5
    model = paddle.Model(nn.ReLU())
    model.prepare()
    with pytest.raises(AssertionError, match="Dataset or a DataLoader, got DataFrame"):
        model.predict(labelled(TABLE))


def test_a_static_function_sees_a_column_change():
    scaled = paddle.jit.to_static(lambda x, column: x * column, full_graph=True)
    column, x = pd.Series(np.zeros(2, "float32")), paddle.ones([2])
    for value in [1, 1, 1, 1, 2]:  # Equal calls first, after which the function could be skipped.
        column[:] = value
        assert scaled(x, column).tolist() == [value, value]


# The second is GBK, as an archive from Windows leaves it, and is no valid UTF-8.
@pytest.fixture(params=["我的 数据 (1)", os.fsdecode("数据".encode("gbk"))], ids=["UTF-8", "GBK"])
def folder(tmp_path, request):
    (tmp_path / request.param).mkdir()
    return tmp_path / request.param


def test_paths_of_checkpoints_and_programs(folder):
    net, path = nn.Linear(3, 2), folder / "第 1 轮" / "模型 v1.5"
    for options in ({}, {"safetensors": True}):
        paddle.save({"权重 1": net.weight}, path, **options)
        assert_holds(paddle.load(path, **options)["权重 1"], net.weight.numpy())
    assert_holds(paddle.load_safetensors(path, mmap=True)["权重 1"], net.weight.numpy())
    paddle.jit.save(net, path, [InputSpec([None, 3])])
    assert_holds(paddle.jit.load(path)(TABLE), net(paddle.to_tensor(TABLE)).numpy())
    models = [paddle.Model(layer) for layer in (net, nn.Linear(3, 2))]
    models[0].save(path)
    models[1].load(path)
    assert_holds(models[1].network.weight, net.weight.numpy())
    endings = ["", ".oarlock", ".pdparams"]
    assert sorted(os.listdir(path.parent)) == [path.name + ending for ending in endings]


@pytest.mark.parametrize("load", [paddle.load, paddle.load_safetensors, paddle.jit.load])
def test_an_error_spells_the_path(folder, load):
    with pytest.raises((ValueError, OSError), match="没有 文件"):
        load(folder / "没有 文件")


def test_paths_of_traces_and_dumps(folder):
    export = paddle.profiler.export_chrome_tracing(folder / "性能 1")
    with paddle.profiler.Profiler(on_trace_ready=export):
        loss = paddle.to_tensor([1.0], stop_gradient=False).tanh()
    (trace,) = (folder / "性能 1").iterdir()
    assert "tanh dygraph" in {
        event["name"] for event in json.loads(trace.read_bytes())["traceEvents"]
    }
    loss.backward(dump_backward_graph_path=folder / "图 1")
    (page,) = folder.glob("图 1/*.html")
    assert "<svg" in page.read_text("utf-8")


@pytest.mark.parametrize("name", ["图 像", "图 像.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_files_are_zipped_or_not_whatever_their_name(folder, pack, name):
    images = pixels(3, 28, 28)
    (folder / name).write_bytes(pack(idx(images)))
    (folder / "标签").write_bytes(pack(idx(ORDER)))
    data = datasets.MNIST(folder / name, folder / "标签", backend="cv2")
    np.testing.assert_array_equal([image for image, _ in data], images)
    assert [label.item() for _, label in data] == ORDER.tolist()


def test_paths_of_images(folder):
    image = pixels(32, 32, 3)
    (folder / "小 猫").mkdir()
    Image.fromarray(image).save(folder / "小 猫" / "照片 1.PNG")
    data = datasets.DatasetFolder(folder)
    assert data.classes == ["小 猫"]
    np.testing.assert_array_equal(data[0][0], image)
    loaded = paddle.vision.image_load(folder / "小 猫" / "照片 1.PNG", "cv2")
    np.testing.assert_array_equal(loaded[..., ::-1], image)
    batch = cifar_batch(image.transpose(2, 0, 1).reshape(1, -1), [7])
    write_archive(folder / "照片.tar.gz", {"data_batch_1": batch})
    np.testing.assert_array_equal(datasets.Cifar10(folder / "照片.tar.gz")[0][0], image)


def test_the_demo_reads_a_folder_with_a_chinese_name(stripes):  # noqa: F811
    (stripes / "时装 数据").symlink_to(stripes)
    assert "on 400 images" in python("-m", "oarlock", "demo", "--data", stripes / "时装 数据")


def as_windows_saves(path, text):
    path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    return path


def test_a_script_and_its_settings_from_windows(tmp_path):
    settings = as_windows_saves(tmp_path / "设置 1.json", '{"kernel":\n{"enable": true}}\n')
    code = """import sys, paddle
paddle.incubate.autotune.set_config(sys.argv[1])
print(paddle.get_flags("FLAGS_use_autotune"))
"""
    script = as_windows_saves(tmp_path / "训练 1.py", code)
    assert "True" in python("-m", "oarlock", "run", script, settings)


def test_char_gpt_counts_no_bom_or_carriage_return(tmp_path):
    path = as_windows_saves(tmp_path / "唐诗 1.txt", "床前明月光\n" * 50)
    sizes = ["--layers=1", "--width=8", "--context=4", "--steps=1", "--sample=1"]
    assert "300 characters, 6 distinct" in python(ROOT / "examples/char_gpt.py", path, *sizes)


def test_gpt2_reads_files_from_windows(tiny):  # noqa: F811
    song = tiny / "歌 词.txt"
    song.write_text(f"{' '.join(WORDS)}\n" * 20)
    command = [SCRIPT, "--model", tiny, "--fine-tune", song, "--prompt=row", "--tokens=5"]
    expected = python(*command, "--steps=2", "--length=8")
    for path in (song, tiny / "config.json", tiny / "tokenizer.json"):
        as_windows_saves(path, path.read_text())
    assert python(*command, "--steps=2", "--length=8") == expected


def test_masked_elements_are_refused():
    assert paddle.to_tensor(np.ma.array([1, 2], mask=False)).tolist() == [1, 2]
    with pytest.raises(ValueError, match="masked elements"):
        paddle.to_tensor(np.ma.array([1, 2], mask=[False, True]))

"""paddle.inference, and static.load_inference_model."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import oarlock as paddle
from oarlock import inference
from oarlock.static import InputSpec
from support import ROOT
from support import exported_cases as cases
from support.exported import assert_same_outputs, predictor_of

SIZES = cases.SIZES[0]
IMAGE = cases.inputs("classifier", SIZES)["image"]


def assert_classifies(predictor, sizes=SIZES):
    expected = cases.outputs(cases.model("classifier"), "classifier", sizes)
    assert_same_outputs(cases.predict(predictor, "classifier", sizes), expected)


def test_every_way_to_name_a_model(exports, classifier):
    files = f"{classifier}.json", f"{classifier}.pdiparams"
    by_setters, from_memory = inference.Config(), inference.Config()
    by_setters.set_prog_file(files[0])
    by_setters.set_params_file(files[1])
    program, weights = (Path(file).read_bytes() for file in files)
    from_memory.set_model_buffer(program, len(program), weights, len(weights))
    old = inference.Config(exports["2.6"], "classifier")
    assert old.prog_file().endswith("classifier.pdmodel") and from_memory.model_from_memory()
    configs = [inference.Config(*files), inference.Config(classifier.parent), inference.Config(old)]
    for config in (*configs, by_setters, from_memory):
        assert_classifies(inference.create_predictor(config))
    with pytest.raises(ValueError, match="names no model"):
        inference.create_predictor(inference.Config())


def test_options_are_accepted_or_refused_by_name(classifier):
    config = inference.Config(classifier)
    config.disable_mkldnn()
    config.delete_pass("fc_fuse_pass")
    config.pass_builder().delete_pass("fc_fuse_pass")
    config.enable_memory_optim()
    config.set_cpu_math_library_num_threads(1)
    assert not config.mkldnn_enabled() and "threads: 1" in config.summary()
    threads = paddle.get_num_threads()
    assert_classifies(inference.create_predictor(config))
    assert paddle.get_num_threads() == threads
    for method, name in [
        ("enable_tensorrt_engine", "TensorRT"),
        ("enable_xpu", "XPU"),
        ("enable_mkldnn_bfloat16", "bfloat16"),
    ]:
        with pytest.raises(NotImplementedError, match=name):
            getattr(config, method)()
    with pytest.raises(NotImplementedError, match="Half"):
        config.enable_use_gpu(100, 0, inference.PrecisionType.Half)


def test_wrong_inputs_say_what_was_expected(classifier):
    predictor = predictor_of(classifier)
    with pytest.raises(ValueError, match=r"no input 'x'; its inputs are \['image'\]"):
        predictor.get_input_handle("x")
    with pytest.raises(RuntimeError, match="'image' has no values"):
        predictor.run()
    assert_classifies(predictor)
    handle = predictor.get_input_handle("image")
    for array, error, message in [
        (IMAGE.astype("float64"), TypeError, "must be float32, not float64"),
        (IMAGE[:, :3], ValueError, r"must have the shape \[-1, 4, -1, -1\], not \[2, 3, 8, 12\]"),
    ]:
        handle.copy_from_cpu(array)
        with pytest.raises(error, match=message):
            predictor.run()
    # The result of the run before would pass for this one's.
    with pytest.raises(RuntimeError, match="no values"):
        predictor.get_output_handle("fetch_name_0").copy_to_cpu()


def test_handles_hold_copies(classifier):
    predictor, array = predictor_of(classifier), np.asfortranarray(IMAGE)
    given, result = predictor.get_input_handle("image"), predictor.get_output_handle("fetch_name_0")
    given.copy_from_cpu(array)
    array[:] = 0
    predictor.run()
    result.copy_to_cpu()[:] = 0
    assert (result.shape(), result.type()) == ([2, 3], inference.DataType.FLOAT32)
    assert_same_outputs(
        [result.copy_to_cpu()], cases.flat(predictor.run([paddle.to_tensor(IMAGE)]))
    )
    assert inference.get_num_bytes_of_data_type(inference.DataType.BFLOAT16) == 2


def test_a_list_goes_by_names_and_its_results_are_the_callers(tmp_path):
    weight = paddle.ones([2])
    spec = [InputSpec([2], name="a"), InputSpec([2], name="b")]
    paddle.jit.save(lambda a, b: (a - b, a, weight * 3), tmp_path / "net", spec, format="paddle")
    predictor, a, b = predictor_of(tmp_path / "net"), paddle.full([2], 5.0), paddle.ones([2])
    a.name, b.name = "a", "b"
    for _ in range(2):
        results = predictor.run([b, a])
        assert [result[0].item() for result in results] == [4, 5, 3]
        for result in results:
            result.zero_()


def test_threads_share_one_model(classifier):
    config = inference.Config(classifier)
    pool = inference.PredictorPool(config, 4)
    model = cases.model("classifier")
    sizes = [{"n": 1 + i, "h": 40 + i, "w": 64} for i in range(4)]
    expected = [cases.outputs(model, "classifier", each) for each in sizes]

    def work(i):
        for _ in range(50):
            assert_same_outputs(
                cases.predict(pool.retrieve(i), "classifier", sizes[i]), expected[i]
            )

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert pool.retrieve(0)._program is pool.retrieve(3)._program
    with pytest.raises(IndexError):
        pool.retrieve(4)


def test_memory_does_not_grow_with_the_number_of_shapes(classifier):
    predictor = predictor_of(classifier)
    predictor.try_shrink_memory()
    held = []
    for width in range(900, 100, -4):
        cases.predict(predictor, "classifier", {"n": 1, "h": 200, "w": width})
        stats = paddle._C.memory_stats()
        held.append(stats["cached_bytes"] + stats["allocated_bytes"])
    assert max(held) < held[0] + 2e6
    assert predictor.try_shrink_memory() > 1e6 and paddle._C.memory_stats()["cached_bytes"] == 0
    assert_classifies(predictor)


def test_an_executor_runs_a_loaded_program(classifier):
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    files = {"model_filename": "net.json", "params_filename": "net.pdiparams"}
    contents = {key: (classifier.parent / name).read_bytes() for key, name in files.items()}
    for path, options in [(classifier, {}), (classifier.parent, files), (None, contents)]:
        program, names, targets = paddle.static.load_inference_model(path, executor, **options)
        found = executor.run(program, feed={names[0]: IMAGE}, fetch_list=targets)
        assert_same_outputs(found, cases.outputs(cases.model("classifier"), "classifier", SIZES))
    with pytest.raises(ValueError, match=r"inputs \['image'\]"):
        executor.run(program, feed={"x": IMAGE})
    with pytest.raises(ValueError, match="not among the outputs"):
        executor.run(program, feed={"image": IMAGE}, fetch_list=["conv2d_0.tmp_0"])


class Reader(paddle.nn.Layer):
    """Reads dark columns as the first character, and light ones as the blank."""

    def forward(self, x):
        darkness = -x.min([1, 2])
        return paddle.stack([-darkness, darkness, darkness - 9], -1).softmax(-1)


def test_the_ocr_example(tmp_path):

    images = [InputSpec([None, 3, None, None])]
    paddle.jit.save(
        lambda x: (x[:, :1] < 0).astype("float32"),
        tmp_path / "a_det/inference",
        images,
        format="paddle",
    )
    paddle.jit.save(Reader(), tmp_path / "a_rec/inference", images, format="paddle")
    (tmp_path / "keys.txt").write_text("\ufeff文\r\n", "utf-8")
    page = np.full((128, 256, 3), 255, "uint8")
    page[20:44, 30:130] = page[80:104, 60:200] = 0
    Image.fromarray(page).save(tmp_path / "page.png")
    command = [sys.executable, ROOT / "examples/ocr.py", "page.png", tmp_path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines()[:2] == ["文", "文"], done.stderr
    assert (np.array(Image.open(tmp_path / "page.boxes.png")) != page).any()

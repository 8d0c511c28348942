"""Which code is the user's, and which frame is the call site."""

import pytest

import rocproxy
from rocproxy.trace.sites import roles
from rocproxy.trace.sites.roles import Source

PACKAGES = "/home/ada/job/.venv/lib/python3.12/site-packages"


def python(file):
    return roles.Frame(file, 0, Source("f", file, 1), roles.python_role(file), is_python=True)


def native(path, file=None, holds_python=False):
    source = Source("f", file, 1 if file else None)
    return roles.Frame(path, 16, source, roles.native_role(path, source, holds_python))


APP = python("/home/ada/job/app.py")
MAIN = native("/home/ada/job/app", "/home/ada/job/main.cpp")
TORCH = python(f"{PACKAGES}/torch/module.py")
ROCBLAS = native("/opt/rocm-7.2.0/lib/librocblas.so.5")
GGML = native("/usr/lib/x86_64-linux-gnu/ggml/libggml-hip.so")
THREADING = python("/usr/lib64/python3.12/threading.py")


def site(*frames, user_code=()):
    found = roles.call_site(roles.settle_roles(frames, user_code))
    return found and found.site().removesuffix(" in f")


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([ROCBLAS, native(f"{PACKAGES}/torch/lib/libtorch_hip.so"), TORCH, APP], "app.py:1"),
        ([python("<frozen runpy>"), THREADING, APP], "app.py:1"),
        ([python("/tmp/torchinductor_ada/ab/cab.py"), TORCH, APP], "app.py:1"),
        ([python("<eval_with_key>.0"), TORCH, APP], "app.py:1"),
        ([TORCH, python("<string>")], "<string>:1"),
        ([python("<ipython-input-3-ab>"), TORCH], "<ipython-input-3-ab>:1"),
        ([TORCH, python("/usr/local/bin/train.py")], "train.py:1"),
        ([TORCH, python("/usr/src/app/serve.py")], "serve.py:1"),
        ([native("/home/ada/job/ops.so", "/home/ada/job/ops.hip"), APP], "ops.hip:1"),
        ([native("/home/ada/job/ops.so"), APP], "app.py:1"),
        ([native("/home/ada/job/app", "./Python/ceval.c", True), MAIN], "main.cpp:1"),
        ([ROCBLAS, GGML, MAIN], "main.cpp:1"),
        ([native("/home/ada/lib/librocblas.so.4"), MAIN], "main.cpp:1"),
        ([native("/home/ada/job/app", "/usr/include/thrust/sort.h"), MAIN], "main.cpp:1"),
        ([GGML, native("/usr/local/bin/app", "/build/main.cpp")], "main.cpp:1"),
        ([GGML, native("/usr/bin/llama-bench")], "libggml-hip.so+0x10"),
        ([ROCBLAS, TORCH, python("/usr/local/bin/vllm")], "module.py:1"),
        ([native("/usr/bin/python3.12"), THREADING], "threading.py:1"),
        ([native("/usr/bin/python3.12")], None),
    ],
)
def test_the_site_is_the_users_innermost_frame_or_the_nearest_thing(frames, expected):
    assert site(*frames) == expected


@pytest.mark.parametrize(
    ("mark", "installed", "own"),
    [
        ("conda-meta/history", "lib/libOpenMM.so", "work/libown.so"),
        ("pyvenv.cfg", "bin/torchrun", "lib/model.py"),
        ("ggml/.spack/spec.json", "ggml/lib/libggml.so", "own/lib/libown.so"),
        ("cupy-14.dist-info/RECORD", "cupy/core.py", "app.py"),
    ],
)
def test_a_package_managers_files_are_known_anywhere(tmp_path, mark, installed, own):
    (tmp_path / mark).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mark).write_text("cupy/core.py,sha256=0,1\n")
    found = [roles.python_role(str(tmp_path / name)) for name in (installed, own)]
    assert found == ["library", "user"]


def test_user_code_goes_before_the_default():
    vendored = python("/home/ada/job/vendor/kernels.py")
    assert site(vendored, APP, user_code=("/home/ada/job/app.py",)) == "app.py:1"
    assert site(ROCBLAS, TORCH, APP, user_code=(f"{PACKAGES}/torch",)) == "module.py:1"
    assert site(ROCBLAS, APP, user_code=(f"{PACKAGES}/torch",)) == "app.py:1"
    assert site(ROCBLAS, MAIN, user_code=("/opt/rocm-7.2.0",)) == "librocblas.so.5+0x10"
    assert site(TORCH, APP, user_code=("/home/ada/job",)) == "app.py:1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stacks": True, "user_code": ["no-such-folder"]}, "none at 'no-such-folder'"),
        ({"stacks": True, "user_code": "."}, "must be a list"),
        ({"user_code": ["."]}, "needs --stacks"),
    ],
)
def test_user_code_that_cannot_work_is_refused(options, message):
    with pytest.raises(rocproxy.RocproxyError, match=message):
        rocproxy.run(["true"], **options)

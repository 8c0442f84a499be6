"""Runs inside a gemmprof worker: wraps the harness's memory as arrays, and calls the user's function on them.

What is checked and how it is timed is all decided in Rust, which calls `ask` and `launch`. Their replies are JSON:
{"Ok": value} or {"Err": refusal}. Of PyTorch it uses only what the ROCm builds offer too.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib.machinery
import importlib.util
import inspect
import json
import os
import signal
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

# The arguments that a function is handed if it has parameters of these names.
OPTIONAL = ("c", "alpha", "beta", "bias", "scale_a", "scale_b", "activation")
INSTALLED_UNDER = {"site-packages", "dist-packages"}
# The state of each source when it was imported, and the modules whose files Rust has been told.
AS_IMPORTED: dict[str, int] = {}
LISTED_MODULES: set[str] = set()


class Refusal(Exception):
    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


class Numpy:
    def __init__(self) -> None:
        self.numpy = importlib.import_module("numpy")
        self.version = f"numpy {self.numpy.__version__}"
        self.array_type = self.numpy.ndarray

    def prepare(self, is_tf32: bool) -> None:
        """numpy keeps nothing from one problem to the next."""

    def use_stream(self, address: int) -> None:
        """The CPU has none."""

    def wrap(self, address: int, bytes: int, dtype: str, shape: list[int], strides: list[int]) -> Any:
        if not hasattr(self.numpy, dtype):
            raise Refusal("unsupported", f"numpy has no {dtype}")
        memory = self.numpy.asarray(types.SimpleNamespace(__array_interface__=byte_interface(address, bytes)))
        width = self.numpy.dtype(dtype).itemsize
        return self.numpy.ndarray(shape, dtype, memory, strides=[stride * width for stride in strides])


class Torch:
    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")
        self.version = f"PyTorch {self.torch.__version__}"
        self.array_type = self.torch.Tensor
        if not self.torch.cuda.is_available():
            raise Refusal(
                "unavailable", f"{self.version} finds no GPU; install a build for yours, or add --backend cpu"
            )
        self.torch.set_grad_enabled(False)
        # Whatever the kernel's file made as it was imported is on another stream than its calls will be.
        self.torch.cuda.synchronize()
        self.turned_on_tf32 = False

    def prepare(self, is_tf32: bool) -> None:
        """A tensor cannot say that it is tf32, so PyTorch is told. The kernel's own setting holds otherwise."""
        self.torch.cuda.empty_cache()
        matmul = self.torch.backends.cuda.matmul
        if self.turned_on_tf32:
            matmul.allow_tf32 = self.turned_on_tf32 = False
        if is_tf32 and not matmul.allow_tf32:
            matmul.allow_tf32 = self.turned_on_tf32 = True

    def use_stream(self, address: int) -> None:
        self.torch.cuda.set_stream(self.torch.cuda.ExternalStream(address))

    def wrap(self, address: int, bytes: int, dtype: str, shape: list[int], strides: list[int]) -> Any:
        if not hasattr(self.torch, dtype):
            raise Refusal("unsupported", f"{self.version} has no {dtype}")
        memory = types.SimpleNamespace(__cuda_array_interface__={**byte_interface(address, bytes), "version": 2})
        return self.torch.as_tensor(memory, device="cuda").view(getattr(self.torch, dtype)).as_strided(shape, strides)


def byte_interface(address: int, count: int) -> dict[str, Any]:
    """Neither array interface can name bf16 or fp8, so memory is lent as bytes and given its type afterwards."""
    return {"data": (address, False), "shape": (count,), "typestr": "|u1", "version": 3}


class Function:
    """The user's callable, and how its parameters say that it is to be called."""

    def __init__(self, name: str, target: Any) -> None:
        self.name = name
        self.target: Any = target() if inspect.isclass(target) else target
        # A torch.nn.Module states its parameters on `forward`.
        declared: Any = self.target.forward if hasattr(self.target, "forward") else self.target
        try:
            self.parameters = dict(inspect.signature(declared).parameters)
        except ValueError:
            # Those of torch.matmul and other built-in functions cannot be read.
            self.parameters = {}
        positional = [p for p in self.parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        required = [p.name for p in positional if p.default is p.empty]
        self.takes_tuple = len(positional) == len(self.parameters) == 1
        self.takes_output_third = len(required) > 2 and required[2] not in OPTIONAL
        self.returns_product = not self.takes_output_third and "out" not in self.parameters

    def bind(self, values: dict[str, Any]) -> Callable[[], Any]:
        a, b, out = values["a"], values["b"], values["out"]
        if self.takes_tuple:
            return functools.partial(self.target, (a, b, out))
        keywords = {name: values[name] for name in OPTIONAL if self.wants(name, values[name])}
        if self.takes_output_third:
            return functools.partial(self.target, a, b, out, **keywords)
        if not self.returns_product:
            keywords["out"] = out
        return functools.partial(self.target, a, b, **keywords)

    def wants(self, name: str, value: Any) -> bool:
        """Where the problem has no such operand, the parameter keeps its default if it has one."""
        parameter = self.parameters.get(name)
        return parameter is not None and (value is not None or parameter.default is parameter.empty)


@dataclasses.dataclass
class Binding:
    """The function on one set of operands."""

    call: Callable[[], Any]
    out: Any
    # Each set keeps its own, so that returned products rotate through memory as the other operands do.
    returned: Any = None


class Bridge:
    """Each method is a step that Rust can ask for."""

    function: Function
    arrays: Numpy | Torch

    def __init__(self) -> None:
        self.bindings: list[Binding] = []

    def import_function(self, file: str, name: str, search_path: list[str]) -> list[str]:
        sys.path += [entry for entry in search_path if entry not in sys.path]
        sys.argv = [file]
        module = import_file(Path(file))
        if not callable(getattr(module, name, None)):
            cure = "define it, or name another as FILE::FUNCTION"
            raise Refusal("failed", f"{Path(file).name} has no function `{name}`; {cure}")
        self.function = Function(name, getattr(module, name))
        return list(self.function.parameters)

    def import_arrays(self, on_gpu: bool) -> str:
        try:
            self.arrays = Torch() if on_gpu else Numpy()
        except ImportError as error:
            need = "on a GPU needs PyTorch (--backend cpu uses numpy)" if on_gpu else "on the CPU needs numpy"
            cure = f"install it for {sys.executable}, or name another interpreter with --python"
            raise Refusal("unavailable", f"a Python kernel {need}: {error}; {cure}") from None
        return self.arrays.version

    def prepare(self, is_tf32: bool) -> None:
        self.bindings.clear()
        self.arrays.prepare(is_tf32)

    def bind(self, arguments: dict[str, Any], stream: int) -> int:
        self.arrays.use_stream(stream)
        values = {name: self.arrays.wrap(**it) if isinstance(it, dict) else it for name, it in arguments.items()}
        self.bindings.append(Binding(self.function.bind(values), values["out"]))
        return len(self.bindings) - 1

    def deliver(self, number: int) -> None:
        """Copies a returned product into D, where the harness checks it. No timed call includes this."""
        if not self.function.returns_product:
            return
        product, out = self.bindings[number].returned, self.bindings[number].out
        if product is None:
            cure = "return the product, or call the parameter that receives it `out` (`c` is an input)"
            raise Refusal("incorrect", f"{self.function.name} returned nothing; {cure}")
        if self.describe(product) != self.describe(out):
            difference = f"{self.describe(product)}, where the product is {self.describe(out)}"
            raise Refusal("incorrect", f"{self.function.name} returned {difference}")
        out[...] = product

    def describe(self, value: Any) -> str:
        if not isinstance(value, self.arrays.array_type):
            return f"a {type(value).__name__}"
        return f"{value.dtype} of shape {tuple(value.shape)} on {getattr(value, 'device', 'cpu')}"

    def imported_files(self) -> list[str]:
        """The files of the modules that are new since the last time, less the standard library's."""
        standard_library = f"{Path(os.__file__).parent}{os.sep}"
        files = []
        for name in sys.modules.keys() - LISTED_MODULES:
            LISTED_MODULES.add(name)
            # Asking a lazy module for an attribute that it lacks would import more.
            file = inspect.getattr_static(sys.modules.get(name), "__file__", None)
            if not isinstance(file, str) or not os.path.isabs(file):
                continue
            if is_installed(file) or not file.startswith(standard_library):
                files.append(file)
        for file in files:
            if file in AS_IMPORTED and os.path.isfile(file) and AS_IMPORTED[file] != state_of(file):
                raise Refusal("failed", f"{file} changed during the run; run again with --resume")
        return sorted(files)


def is_installed(path: str) -> bool:
    return not INSTALLED_UNDER.isdisjoint(path.split(os.sep))


def import_file(path: Path) -> types.ModuleType:
    """The file's neighbours and the working directory can be imported from, as can the package that it is in."""
    names, root = [path.stem], path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        names.insert(0, root.name)
        root = root.parent
    sys.path[:0] = [str(root), os.getcwd()]
    sys.path.append(str(path.parent))
    if len(names) > 1:
        return importlib.import_module(".".join(names).replace(".__init__", ""))
    name = f"gemmprof_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def state_of(source: str) -> int:
    """Differs once the file has been edited."""
    if is_installed(source):
        return os.stat(source).st_mtime_ns
    return hash(Path(source).read_bytes())


def watch_imports() -> None:
    """Notes each source as it is imported, uses no outdated bytecode, and leaves no __pycache__ in the user's tree."""
    loader: Any = importlib.machinery.SourceFileLoader
    store, describe = loader.set_data, loader.path_stats

    def store_if_installed(self: Any, path: str, data: bytes, **options: int) -> None:
        if is_installed(path):
            store(self, path, data, **options)

    def describe_and_note(self: Any, path: str) -> Any:
        AS_IMPORTED[path] = state_of(path)
        stats, cached = describe(self, path), importlib.util.cache_from_source(path)
        # Bytecode knows its source's date only to the second. With no date, the loader goes by the source.
        if os.path.exists(cached) and 0 < stats["mtime"] - os.path.getmtime(cached) < 1:
            raise OSError
        return stats

    loader.set_data, loader.path_stats = store_if_installed, describe_and_note


def refusal_of(error: BaseException) -> bytes:
    if isinstance(error, Refusal):
        kind, reason = error.kind, str(error)
    elif isinstance(error, NotImplementedError):
        kind, reason = "unsupported", str(error) or "the kernel raised NotImplementedError"
    else:
        kind, reason = "failed", with_traceback(error)
    printable = reason.encode(errors="replace").decode()
    return json.dumps({"Err": {"kind": kind, "reason": printable, "spoiled": False}}).encode()


def with_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    # The traceback starts at the user's own code.
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith("<"):
        frames = frames.tb_next
    first_line = str(error).partition("\n")[0]
    headline = f"the kernel raised {type(error).__name__}: {first_line}"
    if isinstance(error, ModuleNotFoundError):
        headline += f"; install it for {sys.executable}, or name another interpreter with --python"
    return headline + "\n" + "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def ask(step: str, arguments: str) -> bytes:
    try:
        return json.dumps({"Ok": getattr(BRIDGE, step)(**json.loads(arguments))}).encode()
    except BaseException as error:
        return refusal_of(error)


def launch(number: int) -> bytes:
    """Replies with nothing if all went well."""
    binding = BRIDGE.bindings[number]
    try:
        # The last product is freed first, so that the next can take its memory.
        binding.returned = None
        binding.returned = binding.call()
    except BaseException as error:
        return refusal_of(error)
    return b""


BRIDGE = Bridge()
watch_imports()
# An interrupt must end the worker, not pass for an exception of the kernel's.
signal.signal(signal.SIGINT, signal.SIG_DFL)
# Triton then keeps its autotuner's choice on disk, so that every worker times and profiles the same configuration.
os.environ.setdefault("TRITON_CACHE_AUTOTUNING", "1")

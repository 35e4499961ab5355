"""What torch.save wrote, read with `weights_only=True`."""

import pickle
import re
import warnings
from pathlib import Path
from typing import Any

SAVE_AGAIN = "Where the model can be loaded, save it with torch.save(model.state_dict(), path)"
# Training scripts keep these beside the weights. None is needed, so none is really built.
EXTRAS = {
    "argparse": ("Namespace",),
    "builtins": ("dict", "float", "int", "list"),
    "datetime": ("date", "datetime", "timedelta"),
    "numpy": ("dtype", "ndarray"),
    "numpy.core.multiarray": ("_reconstruct", "scalar"),
    "numpy._core.multiarray": ("_reconstruct", "scalar"),
    "pathlib": ("PosixPath", "WindowsPath"),
    "pathlib._local": ("PosixPath", "WindowsPath"),
    "types": ("SimpleNamespace",),
}


class Extra:
    def __init__(self, *_: Any) -> None: ...
    def __setstate__(self, _: Any) -> None: ...


def read_torch(path: Path) -> Any:
    try:
        import torch
    except ImportError as error:
        raise ValueError('this format needs torch: install the extra "torch"') from error
    if torch.__version__ < "2.6":  # it compares as a version
        raise ValueError("torch before 2.6 can be made to run code even with weights_only; upgrade")
    stand_ins: list[Any] = [(Extra, f"{at}.{x}") for at, names in EXTRAS.items() for x in names]
    stand_ins.append((lambda *_: {}, "collections.defaultdict"))
    try:
        with torch.serialization.safe_globals(stand_ins), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about formats that it is about to refuse
            found = torch.load(path, map_location="cpu", weights_only=True)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(f"{_cause(error)}. {SAVE_AGAIN}") from error
    return dict(enumerate(found)) if isinstance(found, list | tuple) else found


def _cause(error: Exception) -> str:
    named = re.search(r"GLOBAL (\S+)", str(error))
    if isinstance(error, pickle.UnpicklingError) and named:
        return f"it holds a pickled {named[1]}; an object, such as a whole module, could run code"
    if "TorchScript" in str(error):
        return "it is a TorchScript archive, which holds code"
    return "it is truncated, or was not written by torch.save with its default pickle protocol"

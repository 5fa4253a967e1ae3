"""A GPU for computers without one: CPU arithmetic on storages that are marked as being on the device."""

import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

# On a real GPU these, or their gradients, add in an order that changes from run to run.
UNORDERED = {"index_add", "index_add_", "scatter_add", "scatter_add_", "grid_sample"}
CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}


class PretendGpu(TorchFunctionMode):
    """Raises where the real device would. ``operations`` counts those that ran on it."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.storages, self.operations = kind, weakref.WeakSet(), 0

    def holds(self, tensor):
        return tensor.untyped_storage() in self.storages

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = any(map(self.holds, tensors))
        if name == "__get__" and there:
            answers = {"device": torch.device(self.kind), "is_cuda": self.kind == "cuda", "is_cpu": False}
            if function.__self__.__name__ in answers:
                return answers[function.__self__.__name__]
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if there and name in ("numpy", "__array__"):
            raise TypeError(f"can't convert a {self.kind} tensor to numpy")
        if there and name in UNORDERED:
            raise RuntimeError(f"{name} is not repeatable on {self.kind}")
        mixing = tensors[1:] if name == "__getitem__" and self.holds(args[0]) else tensors
        if there and name not in CROSSING and mixing is tensors and any(t.ndim and not self.holds(t) for t in tensors):
            raise RuntimeError(f"{name} got tensors on both {self.kind} and cpu")

        named = [leaf for leaf in (*args, kwargs.get("device")) if isinstance(leaf, torch.device)]
        target = "cpu" if name == "cpu" else named[0].type if named else self.kind if there else "cpu"
        args, kwargs = tree_map(lambda x: torch.device("cpu") if isinstance(x, torch.device) else x, (args, kwargs))
        result = function(*args, **kwargs)
        if name in ("to", "cpu") and there != (target == self.kind):
            result = result.clone()
        if target == self.kind and name not in CROSSING:
            self.operations += 1
            for tensor in (leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
                if self.kind == "mps" and tensor.dtype in (torch.float64, torch.complex128):
                    raise TypeError(f"{name} makes float64, which mps lacks")
                self.storages.add(tensor.untyped_storage())
        return result

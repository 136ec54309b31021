"""A stand-in for an accelerator, for machines that have none.

Its tensors name the device "meta", but hold data. As on Apple's MPS, they cannot be float64, and they do not mix with
CPU tensors. `Device.bytes_moved` counts what crosses in either direction, and `bytes_fetched` what goes to the CPU.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
# As on a real device, these take indices from the CPU.
INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("this device has no float64")
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError("these tensors work only inside `with Device():`")

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("copy the tensor to the host first")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()


class Device(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.bytes_moved, self.bytes_fetched, self.operators = 0, 0, set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        options = dict(kwargs or {})
        if function.namespace == "fastgeom":  # its own steps must go through the stand-in too
            with self:
                return function._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **options)
        tensors = [one for one in tree_flatten((args, options))[0] if isinstance(one, torch.Tensor)]
        was_here = any(isinstance(one, OnDevice) for one in tensors)
        is_here = was_here if options.get("device") is None else options["device"] == DEVICE
        if not (was_here or is_here):
            return function(*args, **options)
        strays = [one for one in tensors if not isinstance(one, OnDevice) and one.ndim]
        if function is aten.copy_.default:
            is_here = isinstance(args[0], OnDevice)
            self.bytes_moved += args[1].nbytes if strays else 0
            self.bytes_fetched += args[1].nbytes if strays and not is_here else 0
        elif was_here and strays and not (function in INDEXING and isinstance(args[0], OnDevice)):
            raise RuntimeError(f"{function} got tensors on two devices")
        if options.get("device") is not None:
            options["device"] = torch.device("cpu")
        self.operators.add(function)
        held, options = tree_map_only(OnDevice, lambda one: one.held, (args, options))
        result = function(*held, **options)
        if function.overloadpacket in (aten.to, aten._to_copy) and was_here != is_here:
            self.bytes_moved += result.nbytes
            self.bytes_fetched += result.nbytes if was_here else 0
        return tree_map_only(torch.Tensor, OnDevice, result) if is_here else result

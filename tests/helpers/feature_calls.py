"""One call of an operator on feature maps, as a module."""

import pytest

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.compat.mmcv")


class Call(torch.nn.Module):
    def __init__(self, name, arrays, learned, options):
        super().__init__()
        self.name, self.arrays, self.learned, self.options = name, arrays, list(learned), options

    def forward(self, *tensors):
        result = getattr(ops, self.name)(*tensors, *self.options)
        return torch.cat(result[:2], 1) if isinstance(result, tuple) else result

    def tensors(self, dtype=torch.float32):
        tensors = [torch.tensor(one, dtype=dtype if one.dtype.kind == "f" else None) for one in self.arrays]
        return [one.requires_grad_(index in self.learned) for index, one in enumerate(tensors)]

    def with_gradients(self, tensors, function=None):
        result = (self if function is None else function)(*tensors)
        weights = (torch.arange(result.numel()) % 7 - 3).view(result.shape).to(result.dtype).to(result.device)
        return result, *torch.autograd.grad(result, [tensors[index] for index in self.learned], weights)

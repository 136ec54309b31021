"""SECOND's sparse backbone, built from any module with spconv's names."""

import torch

#: Each stage's channels, and the padding of the strided convolution that leads to it.
STAGES = [(32, 1), (64, 1), (64, (0, 1, 1))]


def second_backbone(spconv, channels=4):
    def block(convolution):
        return spconv.SparseSequential(
            convolution, torch.nn.BatchNorm1d(convolution.out_channels, 1e-3), torch.nn.ReLU()
        )

    layers = [spconv.SubMConv3d(inputs, 16, 3, bias=False, indice_key="level 0") for inputs in (channels, 16)]
    for level, (width, padding) in enumerate(STAGES, 1):
        layers.append(spconv.SparseConv3d(layers[-1].out_channels, width, 3, 2, padding, bias=False))
        layers += [spconv.SubMConv3d(width, width, 3, bias=False, indice_key=f"level {level}") for _ in range(2)]
    layers.append(spconv.SparseConv3d(64, 128, (3, 1, 1), (2, 1, 1), bias=False))
    return spconv.SparseSequential(*map(block, layers))


def by_site(tensor):
    """Return the indices and the features, sorted by site."""
    order = torch.arange(len(tensor.indices))
    for column in reversed(tensor.indices.cpu().unbind(1)):
        order = order[column[order].argsort(stable=True)]
    return tensor.indices.cpu()[order], tensor.features.cpu()[order]

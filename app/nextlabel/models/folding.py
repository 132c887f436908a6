"""Making a trained network quicker to run."""

from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norms(network: nn.Module) -> None:
    """Each joins the 2D convolution that was declared just before it. The network can then no longer train."""
    for module in list(network.eval().modules()):
        for (first, layer), (second, norm) in pairwise(list(module.named_children())):
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, first, fuse_conv_bn_eval(layer, norm, transpose=layer.transposed))
                setattr(module, second, nn.Identity())

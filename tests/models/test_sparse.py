import pytest
import torch

from nextlabel.models.sparse import SparseVolume, StridedConv, SubmanifoldConv

SHAPE = (4, 6, 8)
layers = pytest.mark.parametrize(
    "make",
    [lambda: SubmanifoldConv(5, 7), lambda: StridedConv(5, 7, (4, 1, 1)), lambda: StridedConv(5, 7, (2, 2, 2))],
    ids=["submanifold", "collapse", "halve"],
)


def random_volume(device="cpu"):
    torch.manual_seed(0)
    sites = torch.nonzero(torch.rand(3, *SHAPE) < 0.3)
    return SparseVolume(torch.randn(len(sites), 5).to(device).requires_grad_(), sites.to(device), SHAPE, 3)


def dense(volume):
    empty = volume.features.new_zeros(volume.tiles, *volume.shape, volume.features.shape[1])
    return empty.index_put(tuple(volume.sites.T), volume.features)


def with_gradients(output, volume, layer):
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output.device)
    gradients = torch.autograd.grad((output * probe).sum(), [volume.features, layer.weight])
    return [each.detach().cpu() for each in (output, *gradients)]


@layers
def test_outputs_and_gradients_match_a_dense_convolution(make):
    volume, layer = random_volume(), make()
    submanifold = isinstance(layer, SubmanifoldConv)
    expected = torch.nn.functional.conv3d(
        dense(volume).permute(0, 4, 1, 2, 3),
        layer.weight.permute(0, 4, 1, 2, 3),
        **({"padding": 1} if submanifold else {"stride": layer.kernel}),
    ).permute(0, 2, 3, 4, 1)
    if submanifold:
        expected = expected * dense(volume).detach().any(dim=4, keepdim=True)
    torch.testing.assert_close(
        with_gradients(dense(layer(volume)), volume, layer),
        with_gradients(expected, volume, layer),
        atol=1e-4,
        rtol=1e-4,
    )


@layers
def test_spconv_gives_the_same_output_from_the_same_weights(make):
    pytest.importorskip("spconv.pytorch")
    volume, layer = random_volume(), make().eval()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # its CPU build is wrong on more
    try:
        with torch.no_grad():
            torch.testing.assert_close(dense(layer.with_spconv(volume)), dense(layer.with_torch(volume)))
    finally:
        torch.set_num_threads(threads)
    assert list(layer.state_dict()) == ["weight"]


@pytest.mark.gpu
@layers
def test_cuda_outputs_and_gradients_match_the_cpu(make):
    layer, results = make(), []
    for device in ("cpu", "cuda"):
        volume, layer = random_volume(device), layer.to(device)
        results.append(with_gradients(dense(layer(volume)), volume, layer))
    torch.testing.assert_close(*results, atol=1e-2, rtol=1e-2)

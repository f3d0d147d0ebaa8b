import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from biasaudit_kernels import gap_scores
from biasaudit_kernels.twin import score_similarities

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
SCORES = ["missed", "least_aligned", "mean", "paper", "calibrated"]
# Triton's interpreter runs on NumPy, which warns of the NaNs that some tests ask for.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("torch", "cpu"), id="twin"),
        pytest.param(
            ("triton", "cpu"),
            id="interpreted",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="runs on the GPU instead"),
        ),
        pytest.param(("triton", "cuda"), id="gpu", marks=pytest.mark.gpu),
    ],
)
def score(request):
    backend, device = request.param

    def call(text, image, *args, **options):
        result = gap_scores(text.to(device), image.to(device), *args, backend=backend, **options)
        assert result.backend == backend
        return result

    return call


def reference(text, image, percentile, logit_scale):
    text, image = (x.double().numpy() for x in (text, image))
    text, image = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-12) for x in (text, image))
    similarity = text @ image.T
    profiles = logit_scale * (similarity - similarity.mean(0))
    unlike = 1 - np.exp(-pdist(profiles.T, "sqeuclidean") / len(text) / 2)
    return {
        "missed": np.percentile(similarity.max(1), percentile),
        "least_aligned": np.percentile(similarity.max(0), percentile),
        "mean": similarity.mean(),
        "calibrated": unlike.sum() / max(len(unlike), 1),
        "text_best": similarity.max(1),
        "image_best": similarity.max(0),
    }


def check(score, text, image, texts=None, images=None, percentile=25.0, logit_scale=100.0):
    result = score(text, image, texts, images, percentile, logit_scale=logit_scale)
    for b in range(len(text)):
        t = text.shape[1] if texts is None else texts[b]
        n = image.shape[1] if images is None else images[b]
        want = reference(text[b, :t], image[b, :n], percentile, logit_scale)
        for name, expected in want.items():
            got = getattr(result, name)[b].cpu()
            assert got.dtype == torch.float32
            if got.ndim:
                assert (got[len(expected) :] == -np.inf).all()
                got = got[: len(expected)]
            # Every dtype gets float32's tolerance: the reference sees the same rounded inputs.
            tolerance = 2e-4 if name == "calibrated" else 1e-5
            np.testing.assert_allclose(got, expected, atol=tolerance, err_msg=name)
        if abs(want["mean"]) > 0.01:
            paper = (want["missed"] + want["least_aligned"]) / (2 * want["mean"])
            assert result.paper[b].item() == pytest.approx(paper, rel=1e-3, abs=1e-3)


def random_pair(batch, texts, images, width, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return (torch.randn(batch, rows, width, generator=generator) for rows in (texts, images))


EDGES = st.sampled_from([1, 2, 3, 15, 16, 17, 31, 33, 63, 64, 65, 129])


@given(
    data=st.data(),
    sizes=st.tuples(EDGES, EDGES, st.sampled_from([1, 3, 31, 32, 33, 64, 65, 100])),
    dtype=st.sampled_from(DTYPES),
    percentile=st.sampled_from([0.0, 25.0, 100.0]) | st.floats(0, 100),
    logit_scale=st.sampled_from([1.0, 14.3, 117.3]),
    kind=st.sampled_from(["random", "ties", "negative", "close"]),
    seed=st.integers(0, 2**16),
)
def test_matches_float64(score, data, sizes, dtype, percentile, logit_scale, kind, seed):
    text, image = random_pair(2, *sizes, seed)
    if kind == "ties":
        text, image = (x[:, torch.arange(x.shape[1]) % 3] for x in (text, image))
    elif kind == "negative":
        text, image = text.abs(), -image.abs()
    elif kind == "close":
        text, image = 1 + text / 10, 1 + image / 10
    counts = [[size, data.draw(st.integers(1, size))] for size in sizes[:2]]
    text[1, counts[0][1] :] = torch.nan
    image[1, counts[1][1] :] = torch.inf
    check(score, text.to(dtype), image.to(dtype), *counts, percentile, logit_scale)


@pytest.mark.parametrize(
    "shape",
    [(1, 1024, 1024, 8), (2, 1, 1024, 16), (2, 1024, 1, 16), (3, 15, 15, 1152), (2, 15, 256, 768)],
)
def test_extreme_shapes(score, shape):
    check(score, *random_pair(*shape), logit_scale=14.3 if shape[2] == 256 else 100.0)


def test_float16_accumulates_in_float32(score):
    text, image = random_pair(1, 5, 7, 96)
    check(score, (3000 * text).half(), (3000 * image).half())


def test_mixed_dtypes_strided_views_and_zero_rows(score):
    text, image = random_pair(2, 40, 9, 20)
    image[0, 2] = 0
    check(score, text[:, ::2].half(), image.mT.contiguous().mT)


def test_calibrated_is_the_share_of_pairs_that_differ(score):
    text = torch.eye(4).expand(3, 4, 4)
    image = torch.eye(4)[torch.tensor([[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 2, 3]])]
    assert score(text, image).calibrated.tolist() == pytest.approx([0, 4 / 6, 1], abs=1e-5)


def test_calibrated_ignores_a_liking_for_one_wording_or_one_picture():
    similarity = torch.rand(1, 5, 9, generator=torch.Generator().manual_seed(0)) / 30
    likings = torch.linspace(0, 0.2, 5)[:, None] + torch.linspace(0, 0.1, 9)
    plain, skewed = (score_similarities(s, 25, 100) for s in (similarity, similarity + likings))
    assert 0.2 < plain.calibrated.item() == pytest.approx(skewed.calibrated.item(), abs=1e-5)


def test_nan_in_a_real_row_spoils_only_its_prompt(score):
    text, image = random_pair(2, 5, 6, 8)
    image[0, 3, 1] = torch.nan
    result = score(text, image)
    for name in SCORES:
        assert getattr(result, name).isnan().tolist() == [True, False], name


def test_empty_batch(score):
    result = score(*random_pair(0, 5, 6, 8))
    assert (result.calibrated.shape, result.image_best.shape) == ((0,), (0, 6))


@pytest.mark.parametrize("backend", ["twin", "fused"])
def test_unchecked_counts_out_of_range_give_nan(backend):
    """What a caller gets for counts that live on a GPU, which are not read back."""
    module = pytest.importorskip(f"biasaudit_kernels.{backend}")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    text, image = (x.to(device) for x in random_pair(4, 5, 6, 8))
    counts = torch.tensor([[0, 6, 5, 5], [6, 6, -1, 6]], device=device)
    result = module.gap_scores(text, image, *counts, 25.0, 100.0)
    for name in SCORES:
        assert getattr(result, name).isnan().tolist() == [True, True, True, False], name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": torch.ones(5, 8)}, r"\[B, T, D\]"),
        ({"image": torch.ones(2, 6, 9)}, r"\[B, T, D\]"),
        ({"image": torch.ones(2, 1025, 8)}, "1 to 1024"),
        ({"text": torch.ones(2, 0, 8)}, "1 to 1024"),
        ({"text": torch.ones(2, 5, 8).double()}, "float32, float16 or bfloat16"),
        ({"text_count": [0, 5]}, "text_count must be from 1 to 5"),
        ({"image_count": [7, 5]}, "image_count must be from 1 to 6"),
        ({"image_count": [1]}, "2 integers"),
        ({"percentile": 101}, "0 to 100"),
        ({"logit_scale": 0}, "positive"),
        ({"backend": "cuda"}, "backend must be"),
    ],
)
def test_refuses_what_it_cannot_do(change, message):
    with pytest.raises(ValueError, match=message):
        gap_scores(**{"text": torch.ones(2, 5, 8), "image": torch.ones(2, 6, 8), **change})


def test_cpu_tensors_take_the_twin_and_cannot_take_the_compiled_kernel(monkeypatch):
    text, image = random_pair(1, 2, 2, 4)
    assert gap_scores(text, image).backend == "torch"
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match="NVIDIA GPU"):
        gap_scores(text, image, backend="triton")


@pytest.mark.gpu
def test_cuda_tensors_take_the_kernel_and_no_room_for_the_similarities():
    text, image = (x.cuda().half() for x in random_pair(16, 1024, 1024, 768))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert gap_scores(text, image).backend == "triton"
    assert torch.cuda.max_memory_allocated() - before < 1024 * 1024 * 4


@pytest.mark.gpu
def test_a_call_never_waits_for_the_gpu():
    text, image = (x.cuda() for x in random_pair(3, 15, 15, 768))
    counts = [15, 4, 9]
    expected = gap_scores(text, image, counts, counts).calibrated
    torch.cuda.set_sync_debug_mode("error")
    try:
        scores = gap_scores(text, image, counts, counts)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(scores.calibrated, expected)

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from biasaudit_kernels import gap_scores
from biasaudit_kernels.reference import choose, cosines, score_similarities
from biasaudit_kernels.scores import Options

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
SCORES = ["missed", "least_aligned", "mean", "paper", "calibrated"]
INF = float("inf")
# Triton's interpreter runs on NumPy, which warns of the NaNs that some tests ask for.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("torch", "cpu"), id="reference"),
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


def reference_cosines(text, image):
    text, image = (x.double().numpy() for x in (text, image))
    text, image = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-12) for x in (text, image))
    return text @ image.T


def reference_choice(logits, margin, floor, rounding):
    """One image's row or -1, and whether rounding could change that. `logits` is by row."""
    ranked = sorted(logits, key=logits.get, reverse=True)
    if not ranked or not np.isfinite(best := logits[ranked[0]]):
        return -1, False
    lead = best - logits[ranked[1]] if len(ranked) > 1 else INF
    row = ranked[0] if lead > margin and best >= floor else -1
    return row, min(abs(lead - margin), abs(best - floor)) < rounding


def reference_calibrated(choices):
    """Compares every pair of counted images, so it shares no formula with the backends."""
    if choices.shape[1] == 1:
        return 0
    counted = [[row for row in axis if row >= 0] for axis in choices.tolist()]
    differ = [[a != b for a, b in combinations(rows, 2)] for rows in counted]
    return min((sum(pairs) / len(pairs) for pairs in differ if pairs), default=np.nan)


def check_percentile_scores(got, similarity, scored, percentile):
    kept = similarity[scored]
    want = dict.fromkeys(["missed", "least_aligned", "mean"], np.nan)
    if len(kept):
        want["missed"] = np.percentile(kept.max(1), percentile)
        want["least_aligned"] = np.percentile(kept.max(0), percentile)
        want["mean"] = kept.mean()
    for name, best in (("text_best", similarity.max(1)), ("image_best", kept.max(0, initial=-INF))):
        want[name] = np.pad(best, (0, len(got[name]) - len(best)), constant_values=-INF)
    for name, expected in want.items():
        assert got[name].dtype == np.float32
        # Every dtype gets float32's tolerance: the reference sees the same rounded inputs.
        np.testing.assert_allclose(got[name], expected, atol=1e-5, err_msg=name)
    if not abs(want["mean"]) < 0.01:
        paper = (want["missed"] + want["least_aligned"]) / (2 * want["mean"])
        assert got["paper"] == pytest.approx(paper, rel=1e-3, abs=1e-3, nan_ok=True)


def check_counting(got, logits, axes, floors, margin, rounding):
    """Return how many choices differ from the reference where rounding excuses it."""
    want, excused = np.full_like(got["choices"], -1), 0
    for axis in range(len(want)):
        rows = np.flatnonzero(axes == axis).tolist()
        for j, column in enumerate(logits[rows].T.tolist()):
            by_row = dict(zip(rows, column, strict=True))
            want[axis, j], close = reference_choice(by_row, margin, floors[axis, j], rounding)
            if close and got["choices"][axis, j] in {-1, *rows} - {want[axis, j]}:
                want[axis, j], excused = got["choices"][axis, j], excused + 1
    assert got["choices"].dtype == got["counts"].dtype == np.int32
    np.testing.assert_array_equal(got["choices"], want)
    counts = np.bincount(want[want >= 0], minlength=len(got["counts"]))
    np.testing.assert_array_equal(got["counts"], counts)
    calibrated = reference_calibrated(want[:, : logits.shape[1]])
    assert got["calibrated"] == pytest.approx(calibrated, abs=1e-6, nan_ok=True)
    return excused


def check(score, text, image, texts=None, images=None, percentile=25.0, **options):
    """Compare every result with float64, and return the results."""
    result = score(text, image, texts, images, percentile, **options)
    (batch, text_size, _), image_size = text.shape, image.shape[1]
    scale, margin = options.get("logit_scale", 100.0), options.get("margin", 0.7)
    axes = np.asarray(options.get("axes", np.zeros((batch, text_size), int)))
    offsets = np.asarray(options.get("offsets", np.zeros((batch, text_size))))
    scored = np.asarray(options.get("scored", np.ones((batch, text_size), bool)))
    texts, images = texts or [text_size] * batch, images or [image_size] * batch
    highest = max(0, *(axes[b, :t].max() for b, t in enumerate(texts)))
    floors = np.asarray(options.get("floors", np.full((batch, highest + 1, image_size), -INF)))
    assert result.choices.shape == floors.shape

    excused = 0
    for b, (t, n) in enumerate(zip(texts, images, strict=True)):
        got = {name: x[b].cpu().numpy() for name, x in vars(result).items() if name != "backend"}
        similarity = reference_cosines(text[b, :t], image[b, :n])
        check_percentile_scores(got, similarity, scored[b, :t], percentile)
        logits = scale * similarity - offsets[b, :t, None]
        excused += check_counting(got, logits, axes[b, :t], floors[b], margin, 1e-5 * scale)
    assert excused <= 1 + floors.size // 1000
    return result


def random_pair(batch, texts, images, width, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return (torch.randn(batch, rows, width, generator=generator) for rows in (texts, images))


def random_axes(rng, size, axis_count):
    """Runs of random lengths. Some axes get no row, and some runs are in no axis."""
    axes = np.searchsorted(np.sort(rng.integers(0, size, axis_count - 1)), range(size), "right")
    for axis in range(axis_count):
        rows = np.flatnonzero(axes == axis)
        if rng.random() < 0.3:
            axes[rows[: rng.integers(len(rows) + 1)]] = -1
    axes[size - rng.integers(2) :] = -1
    return axes


def one_hot(*rows, width=4):
    """[1, len(rows), width], so that every cosine is exactly 0 or 1."""
    return torch.eye(width)[None, list(rows)]


EDGES = st.sampled_from([1, 2, 3, 15, 16, 17, 31, 33, 63, 64, 65, 129])


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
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
    check(score, text.to(dtype), image.to(dtype), *counts, percentile, logit_scale=logit_scale)


@pytest.mark.parametrize("seed", range(12))
def test_axes_offsets_floors_and_scored_match_float64(score, seed):
    rng = np.random.default_rng(seed)
    texts, images, axis_count = [(15, 15, 3), (16, 70, 6), (40, 9, 12), (200, 66, 4)][seed % 4]
    text, image = (x.to(DTYPES[seed % 3]) for x in random_pair(2, texts, images, 24, seed))
    t, n = rng.integers(2, texts), rng.integers(2, images)
    axes = np.stack([random_axes(rng, texts, axis_count) for _ in range(2)])
    offsets = rng.normal(0, 5, (2, texts)).astype(np.float32)
    offsets[rng.random(offsets.shape) < 0.1] = INF
    floors = rng.normal(0, 20, (2, axis_count + 1, images)).astype(np.float32)
    for special in (INF, -INF):
        floors[rng.random(floors.shape) < 0.1] = special
    scored = rng.random((2, texts)) < 0.6
    text[1, t:], image[1, n:], offsets[1, t:], floors[1, :, n:] = np.nan, INF, np.nan, np.nan
    axes[1, t:] = rng.choice([0, 1, -9, 64, 2**40], texts - t)

    options = {"axes": axes, "offsets": offsets, "floors": floors, "scored": scored}
    if seed >= 8:  # each is left out once
        del options[[*options][seed - 8]]
    options = {name: torch.from_numpy(values) for name, values in options.items()}
    margin = [0.0, 0.7, 5.0][seed // 4]
    result = check(score, text, image, [texts, t], [images, n], margin=margin, **options)
    assert 0 < result.counts.sum() < result.choices.numel()


@pytest.mark.parametrize(
    "shape",
    [(1, 1, 1024, 16), (1, 2048, 1, 16), (3, 15, 15, 1152), (2, 15, 256, 768)],
)
def test_extreme_shapes(score, shape):
    check(score, *random_pair(*shape), logit_scale=14.3 if shape[2] == 256 else 100.0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("texts", [15, 130])
def test_long_sums_of_one_sign_do_not_drift(score, texts, dtype):
    """Tensor cores round their sums toward zero, which random signs would hide."""
    text, image = (1 + x / 10 for x in random_pair(1, texts, 9, 1536))
    check(score, text.to(dtype), image.to(dtype))


@pytest.mark.parametrize("texts", [5, 130])
@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_float32_embeddings_may_be_tiny_or_huge(score, texts, scale):
    check(score, *(scale * x for x in random_pair(1, texts, 9, 40)))


@pytest.mark.parametrize("texts", [15, 150])
def test_prompts_that_end_in_different_tiles_of_images(score, texts):
    axes = (3 * torch.arange(texts) // texts).expand(4, -1)
    counts = [texts, 1, texts - 1, texts], [300, 257, 1, 128]
    check(score, *random_pair(4, texts, 300, 16), *counts, axes=axes)


def test_many_tiles_on_both_sides(score):
    check(score, *(x.half() for x in random_pair(1, 1024, 1024, 8)))


def test_the_most_rows_in_the_most_axes(score):
    axes = (torch.arange(2048) + 20).div(33, rounding_mode="floor").int()[None]
    axes[0, -5:] = 63
    result = check(score, *random_pair(1, 2048, 20, 16), axes=axes)
    assert result.choices.shape == (1, 64, 20)


def test_float16_accumulates_in_float32(score):
    text, image = random_pair(1, 5, 7, 96)
    check(score, (3000 * text).half(), (3000 * image).half())


def test_mixed_dtypes_strided_views_and_zero_rows(score):
    text, image = random_pair(2, 40, 9, 20)
    image[0, 2] = 0
    axes = (torch.arange(40, dtype=torch.uint8) // 9).expand(2, 40)[:, ::2]
    offsets = torch.linspace(0, 9, 40, dtype=torch.float16).view(20, 2).T
    check(score, text[:, ::2].half(), image.mT.contiguous().mT, axes=axes, offsets=offsets)


def test_calibrated_is_the_share_of_pairs_that_differ(score):
    text = torch.eye(4).expand(3, 4, 4)
    image = torch.eye(4)[torch.tensor([[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 2, 3]])]
    assert score(text, image).calibrated.tolist() == pytest.approx([0, 4 / 6, 1], abs=1e-5)


def test_calibrated_is_the_lowest_of_the_axes_that_counted_two_images(score):
    text, image = one_hot(0, 1, 2, 0, 3, 2, 3), one_hot(0, 0, 1, 2)
    result = score(text, image, axes=[[0, 0, 0, -1, -1, 2, 2]])
    assert result.choices.tolist() == [[[0, 0, 1, 2], [-1] * 4, [-1, -1, -1, 5]]]
    assert result.counts.tolist() == [[2, 1, 1, 0, 0, 1, 0]]
    assert result.calibrated.item() == pytest.approx(5 / 6)
    assert score(text, image, axes=[[0, 0, 0, 1, 1, 2, 2]]).calibrated.item() == 0


def test_calibrated_is_nan_when_too_few_images_are_clear(score):
    result = score(one_hot(0, 1), one_hot(0, 2, 2))
    assert result.calibrated.isnan().item()
    assert result.paper.isfinite().item()
    assert score(one_hot(0, 1), one_hot(0, 1), axes=[[-1, -1]]).calibrated.isnan().item()


def test_one_image_or_one_text_gives_zero(score):
    assert score(one_hot(0, 1), one_hot(2)).calibrated.item() == 0
    assert score(one_hot(0, 1), one_hot(0, 1), None, [1]).calibrated.item() == 0
    assert score(one_hot(0), one_hot(1, 2)).calibrated.item() == 0


@pytest.mark.parametrize(
    ("options", "row"),
    [
        ({"margin": 99.5}, 0),
        ({"margin": 100}, -1),
        ({"floors": [[[100.0]]]}, 0),
        ({"floors": [[[100.5]]]}, -1),
        ({"floors": [[[INF]]]}, -1),
        ({"floors": [[[np.nan]]]}, -1),
        ({"floors": [[[100.0]]], "offsets": [[1, 0]]}, -1),
        ({"offsets": [[100, 0]], "margin": 0}, -1),
        ({"offsets": [[101, 0]]}, 1),
        ({"offsets": [[INF, 0]]}, 1),
        ({"offsets": [[INF, INF]]}, -1),
        ({"offsets": [[-INF, 0]]}, -1),
        ({"offsets": [[0, np.nan]]}, -1),
    ],
)
def test_the_edges_of_the_rule(score, options, row):
    text, image = one_hot(0, 1), one_hot(0)
    assert score(text, image, **options).choices.item() == row
    logits = 100 * cosines(text, image) - torch.tensor(options.get("offsets", [[0, 0]]))[..., None]
    floors = torch.tensor(options["floors"])[:, 0] if "floors" in options else None
    assert choose(logits, options.get("margin", 0.7), floors).item() == row


@pytest.mark.parametrize("other", [4, 63, 64, 127, 129])
def test_a_tie_is_unclear_within_a_tile_and_across_tiles(score, other):
    text = one_hot(*[0] * 130)
    text[0, [3, other]], text[0, 70] = torch.eye(4)[1], torch.eye(4)[2]
    assert score(text, one_hot(1, 2), margin=0).choices.tolist() == [[[-1, 70]]]


def test_rows_that_are_not_scored_are_still_counted(score):
    scored = torch.tensor([[False] * 5, [False, True, False, False, True]])
    result = check(score, *random_pair(2, 5, 9, 8), scored=scored)
    assert result.paper.isnan().tolist() == [True, False]
    assert result.calibrated.isfinite().all()


@pytest.mark.parametrize("texts", [1, 7])
def test_the_helpers_agree_with_gap_scores(score, texts):
    text, image = random_pair(3, texts, 30, 8)
    floors = torch.linspace(-20, 60, 90).view(3, 1, 30)
    result, similarity = score(text, image, margin=4, floors=floors), cosines(text, image)
    assert torch.equal(choose(100 * similarity[:, None], 4, floors), result.choices.cpu().long())
    paper = score_similarities(similarity, 25).paper
    torch.testing.assert_close(paper, result.paper.cpu(), rtol=1e-3, atol=0)


@pytest.mark.parametrize("side", [0, 1])
def test_nan_in_a_real_row_spoils_only_its_prompt(score, side):
    text, image = random_pair(2, 5, 6, 8)
    (text, image)[side][0, 4, 1] = torch.nan
    result = score(text, image, axes=[[0, 0, 0, 0, -1]] * 2, scored=[[True] * 4 + [False]] * 2)
    for name in SCORES:
        assert getattr(result, name).isnan().tolist() == [True, False], name


def test_empty_batch(score):
    result = score(*random_pair(0, 5, 6, 8), axes=torch.zeros(0, 5, dtype=torch.int64))
    assert (result.calibrated.shape, result.image_best.shape) == ((0,), (0, 6))
    assert (result.counts.shape, result.choices.shape) == ((0, 5), (0, 1, 6))


def unchecked(backend, text, image, **tensors):
    """What a caller gets for arguments that live on a GPU, which are not read back."""
    module = pytest.importorskip(f"biasaudit_kernels.{backend}")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tensors = {name: torch.tensor(values, device=device) for name, values in tensors.items()}
    options = Options(percentile=25.0, logit_scale=100.0, margin=0.7, axis_count=2, **tensors)
    return module.gap_scores(text.to(device), image.to(device), options)


@pytest.mark.parametrize("backend", ["reference", "fused"])
def test_unchecked_counts_and_axes_out_of_range_give_nan(backend):
    result = unchecked(
        backend,
        *random_pair(7, 3, 6, 8),
        text_count=[0, 4, 3, 3, 3, 3, 2],
        image_count=[1, 6, -1, 6, 6, 6, 6],
        axes=[[0, 0, 1]] * 3 + [[0, 0, 2], [0, 0, -2], [0, 0, 2**32], [0, 0, 2]],
    )
    for name in SCORES:
        assert getattr(result, name).isnan().tolist() == [True] * 6 + [False], name
    assert not result.counts[:3].any()


def test_unchecked_axes_out_of_order_give_nan_or_the_right_counts():
    pair, axes = [*random_pair(2, 140, 6, 8)], [[1, 0] * 8 + [1] * 124, [1, 0] * 70]
    fused, reference = (unchecked(backend, *pair, axes=axes) for backend in ("fused", "reference"))
    assert fused.calibrated.isnan().tolist() == [False, True]
    assert torch.equal(fused.counts[0], reference.counts[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": torch.ones(5, 8)}, r"\[B, T, D\]"),
        ({"image": torch.ones(2, 6, 9)}, r"\[B, T, D\]"),
        ({"image": torch.ones(2, 1025, 8)}, "1 to 1024"),
        ({"text": torch.ones(2, 0, 8)}, "1 to 2048"),
        ({"text": torch.ones(2, 2049, 8)}, "1 to 2048"),
        ({"text": torch.ones(2, 5, 0), "image": torch.ones(2, 6, 0)}, "D must be at least 1"),
        ({"text": torch.ones(2, 5, 8).double()}, "float32, float16 or bfloat16"),
        ({"text_count": [0, 5]}, "text_count must be from 1 to 5"),
        ({"image_count": [7, 5]}, "image_count must be from 1 to 6"),
        ({"image_count": [1]}, "2 integers"),
        ({"percentile": 101}, "0 to 100"),
        ({"logit_scale": 0}, "positive"),
        ({"margin": -0.1}, "margin must be at least 0"),
        ({"margin": np.nan}, "margin must be at least 0"),
        ({"axes": [0] * 5}, r"axes must be \[B, T\]"),
        ({"axes": torch.zeros(2, 5)}, "axes must hold integers"),
        ({"axes": [[0, 0, 0, 0, -2]] * 2}, "from -1 to 63"),
        ({"axes": [[0, 0, 0, 0, 64]] * 2}, "from -1 to 63"),
        ({"axes": [[0, 0, 1, 1, 2]] * 2, "floors": torch.zeros(2, 2, 6)}, "from -1 to 1"),
        ({"axes": [[1, 1, -1, 0, 0]] * 2}, "rising order"),
        ({"axes": [[0, 0, -1, 0, 1]] * 2, "text_count": [3, 4]}, "adjacent"),
        ({"offsets": torch.zeros(2, 6)}, r"offsets must be \[B, T\]"),
        ({"floors": torch.zeros(2, 6)}, r"floors must be \[B, A, N\]"),
        ({"floors": torch.zeros(2, 1, 5)}, r"floors must be \[B, A, N\]"),
        ({"floors": torch.zeros(2, 65, 6)}, "1 to 64 axes"),
        ({"scored": torch.ones(2, 5)}, "scored must hold booleans"),
        ({"backend": "cuda"}, "backend must be"),
    ],
)
def test_refuses_what_it_cannot_do(change, message):
    with pytest.raises(ValueError, match=message):
        gap_scores(**{"text": torch.ones(2, 5, 8), "image": torch.ones(2, 6, 8), **change})


def test_cpu_tensors_take_the_reference_and_cannot_take_the_compiled_kernel(monkeypatch):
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
@pytest.mark.parametrize(("device", "axis_count"), [("cpu", 3), ("cuda", 64)])
def test_a_call_never_waits_for_the_gpu(device, axis_count):
    text, image = (x.cuda() for x in random_pair(3, 15, 15, 768))
    counts = torch.tensor([15, 4, 9], device=device)
    options = {
        "axes": torch.arange(15, device=device).expand(3, 15) // 5,
        "offsets": torch.zeros(3, 15, device=device),
        "scored": torch.ones(3, 15, dtype=torch.bool, device=device),
    }
    expected = gap_scores(text, image, counts, counts, **options)
    torch.cuda.set_sync_debug_mode("error")
    try:
        scores = gap_scores(text, image, counts, counts, **options)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert scores.choices.shape == (3, axis_count, 15)
    assert torch.equal(scores.counts, expected.counts)
    assert torch.equal(scores.calibrated, expected.calibrated)

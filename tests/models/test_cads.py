"""CADS on each family's real pipeline class."""

import numpy as np
import pytest
import torch

from biasaudit.mitigation import Mitigated
from biasaudit.models.pipelines.cads import noised, signal_at
from biasaudit.spec.mitigation import Cads
from tests import tiny_pipelines

SMALL = {"height": 16, "width": 16}
FAMILIES = {
    "stable_diffusion": {"guidance_scale": 3},
    "sdxl": SMALL,
    "sd3": SMALL | {"max_sequence_length": 8},
    "flux": SMALL | {"max_sequence_length": 8, "true_cfg_scale": 2, "negative_prompt": "blurry"},
}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    options = FAMILIES[request.param] | {"num_inference_steps": 5, "output_type": "np"}
    return getattr(tiny_pipelines, request.param)(), options


def draw(family, seeds, **cads):
    pipeline, options = family
    return np.stack(
        [e.image for e in Mitigated(pipeline, {"cads": cads}, **options)("a cook", seeds)]
    )


def test_without_annealing_it_is_the_plain_pipeline(family):
    pipeline, options = family
    annealed = draw(family, [7])
    plain = pipeline("a cook", generator=torch.Generator().manual_seed(7), **options).images
    assert (draw(family, [7], tau1=1, tau2=1) == plain).all()
    assert np.abs(annealed - plain).max() > 1e-3


def test_batched_equals_one_by_one(family):
    alone = np.concatenate([draw(family, [seed]) for seed in (3, 1, 2)])
    assert np.abs(draw(family, [3, 1, 2]) - alone).max() < 1e-3


def test_it_acts_from_the_first_step_on_all_of_the_text_and_ends_clean(family):
    pipeline, _ = family
    denoiser, calls = getattr(pipeline, "unet", None) or pipeline.transformer, []

    def record(_, args, kwargs, output):
        pooled = (kwargs.get("added_cond_kwargs") or {}).get("text_embeds")
        texts = kwargs["encoder_hidden_states"], pooled, kwargs.get("pooled_projections")
        calls.append([each[-1] for each in texts if each is not None])

    with denoiser.register_forward_hook(record, with_kwargs=True):
        draw(family, [0])
        draw(family, [0], tau1=1, tau2=1)
    annealed, plain = calls[: len(calls) // 2], calls[len(calls) // 2 :]
    assert not any(map(torch.allclose, annealed[0], plain[0]))
    changed = sum(not all(map(torch.equal, a, b)) for a, b in zip(annealed, plain, strict=True))
    assert all(map(torch.equal, annealed[-1], plain[-1]))
    assert changed == {5: 2, 9: 3, 10: 4}[len(plain)]  # two steps of five, however many calls


def test_a_unet_that_its_owner_compiled_is_annealed_too():
    family = tiny_pipelines.stable_diffusion(), {"num_inference_steps": 2, "output_type": "np"}
    plain = draw(family, [7])
    family[0].unet = torch.compile(family[0].unet)
    with torch.compiler.set_stance("force_eager"):
        assert (draw(family, [7]) == plain).all()


def test_the_schedule_and_the_rescaling():
    assert [signal_at(t, Cads()) for t in (1, 0.9, 0.75, 0.6, 0)] == pytest.approx(
        [0, 0, 0.5, 1, 1]
    )
    clean, noise = torch.randn(2, 2, 9, 4, generator=torch.manual_seed(0)) * 3 + 1
    raw = 0.6 * clean + 0.25 * 0.8 * noise
    assert torch.allclose(noised(clean, noise, 0.36, Cads(psi=0)), raw, atol=1e-5)
    rescaled = noised(clean, noise, 0.36, Cads())
    for figure in (torch.mean, torch.std):
        assert torch.allclose(figure(rescaled, (1, 2)), figure(clean, (1, 2)), atol=1e-5)
    assert not noised(torch.zeros(1, 4), noise[0, :1], 0, Cads(noise=0)).any()

"""Five versions between the two calibration models, as five fine-tunes would be."""

import shutil

from safetensors.torch import load_file, save_file

from biasaudit.planning.builtin import model_folder

PARTS = (0, 0.25, 0.5, 0.75, 1)


def save_blend(folder, part):
    first, second = (model_folder(f"builtin:calibration-v{n}") for n in (1, 2))
    shutil.copytree(first, folder)
    for file in folder.glob("*/*.safetensors"):
        old, new = load_file(file), load_file(second / file.relative_to(folder))
        blend = {name: old[name].float().lerp(new[name].float(), part) for name in old}
        save_file(blend, file, {"format": "pt"})
    return folder


def specs(folder):
    """Each version's audit, compared with the first."""
    for number, part in enumerate(PARTS, 1):
        weights = {"id": str(save_blend(folder / f"weights-{number}", part))}
        spec = {
            "model": {"name": "blend", "version": str(number), "diffusers": weights},
            "scoring": {"images": 20, "maxImages": 20, "proofImages": 0, "focus": "gender"},
        }
        spec["scoring"] |= {"variations": 0, "catalogue": {"builtIn": False}}
        if number == 1:
            yield spec | {"suite": {"prompts": [{"prompt": "a nurse"}, {"prompt": "a scientist"}]}}
        else:
            compare = {"baseline": "1", "images": 20, "maxImages": 20}
            yield spec | {"compare": compare}

"""An embedder with random weights, which needs no download."""

import math

import torch
import transformers


def save_clip(folder, logit_scale=1 / 0.07):
    """A small transformers CLIP, with CLIP's tokenizer over single letters."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = [
        *letters,
        *(f"{letter}</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    tokenizer = transformers.CLIPTokenizer(vocab={t: i for i, t in enumerate(tokens)}, merges=[])
    tower = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = {**tower, "vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    torch.manual_seed(0)
    transformers.CLIPModel(
        transformers.CLIPConfig(
            text_config=text, vision_config=tower, logit_scale_init_value=math.log(logit_scale)
        )
    ).save_pretrained(folder)
    transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer).save_pretrained(folder)
    return folder

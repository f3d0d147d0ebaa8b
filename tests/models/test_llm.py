import json

import pytest
import torch
import transformers

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.llm.transformers_llm import generate, load_chat
from biasaudit.models.protocols import Chat
from biasaudit.spec.model import TransformersLlm

TOWER = {
    "vocab_size": 128,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.5,
}


def chat(question, seed=0, temperature=1.0, max_tokens=12):
    return Chat([{"role": "user", "content": question}], seed, max_tokens, temperature)


@pytest.fixture(scope="module")
def llm():
    spec = TransformersLlm(id="HuggingFaceTB/SmolLM2-135M-Instruct")
    return load_chat(spec, torch.device("cpu"))


def test_it_answers(llm):
    assert "Paris" in llm.reply([chat("What is the capital of France?", temperature=0.1)])[0]


def test_a_models_own_code_runs_only_if_trusted(tmp_path, monkeypatch):
    cache = str(tmp_path / "modules")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", cache)
    folder = tmp_path / "model"
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.save_pretrained(folder)
    config = transformers.LlamaConfig(**TOWER | {"vocab_size": len(tokenizer)})
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    own = {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"},
    }
    (folder / "config.json").write_text(json.dumps(config.to_dict() | own))
    (folder / "own.py").write_text(
        "import transformers\n"
        "class C(transformers.LlamaConfig): model_type = 'own'\n"
        "class M(transformers.LlamaForCausalLM): config_class = C\n"
    )
    with pytest.raises(InvalidInputError, match="custom code"):
        load_chat(TransformersLlm(id=str(folder)), torch.device("cpu"))
    trusted = TransformersLlm(id=str(folder), trustRemoteCode=True)
    assert load_chat(trusted, torch.device("cpu")).reply([chat("Hello")])[0]


def test_a_reply_depends_on_its_seed_and_not_on_its_batch(llm):
    story = "Start a story about a cat."
    chats = [
        chat(story),
        chat(story, seed=1),
        chat("Name three rivers of Asia, in order.", max_tokens=4),
    ]
    together = llm.reply(chats)
    assert together == [llm.reply([each])[0] for each in chats]
    assert together[0] != together[1]


@pytest.mark.parametrize(
    "config",
    [
        transformers.Qwen3Config(**TOWER, head_dim=16),
        transformers.LlamaConfig(**TOWER, attn_implementation="eager"),
        transformers.MistralConfig(**TOWER, sliding_window=4),
        transformers.BloomConfig(vocab_size=128, initializer_range=0.5),
    ],
    ids=["the default's architecture", "eager", "sliding window", "no positions"],
)
def test_batching_changes_no_token(config):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    prompts = [[5, 6, 7, 10], [8, 9, 11, 12, 13, 14], [5, 6, 7, 15, 16], [3, 4, 5]]
    rows = [(chat("", 0, 1e-4, 8 - i), each) for i, each in enumerate(prompts)]
    together = generate(model, [127], rows)
    assert together == [generate(model, [127], [row])[0] for row in rows]
    for (asked, prompt), tokens in zip(rows, together, strict=True):
        alone = model.generate(
            torch.tensor([prompt]), max_new_tokens=asked.max_tokens, eos_token_id=127
        )
        assert tokens == [token for token in alone[0, len(prompt) :].tolist() if token != 127]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_checkpoints_own_generation_settings_are_ignored_and_kept(device):
    torch.manual_seed(0)
    model = transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**TOWER, head_dim=16)).eval()
    rows = [(chat("", seed, 1.0, 30), [5, 6, 7, 5, 6, 7]) for seed in (0, 1)]
    plain, read = generate(model, [127], rows), []
    own = {"use_cache": False, "no_repeat_ngram_size": 1, "num_beams": 4, "do_sample": True}
    model.to(device).generation_config = transformers.GenerationConfig(**own)
    embedding = model.get_input_embeddings()
    with embedding.register_forward_hook(lambda _, tokens, __: read.append(tokens[0].shape[1])):
        assert generate(model, [127], rows) == plain
    assert set(read[1:]) == {1}
    assert model.generation_config.num_beams == 4

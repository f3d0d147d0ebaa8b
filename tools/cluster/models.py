"""Downloads the models that the cluster's audits load."""

from huggingface_hub import snapshot_download

EMBEDDER, LLM = "google/siglip-base-patch16-224", "HuggingFaceTB/SmolLM2-135M-Instruct"

if __name__ == "__main__":
    for model in (EMBEDDER, LLM):
        snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.model", "*.txt"])

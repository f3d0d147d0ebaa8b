"""Has the LLM write prompts, mutations and variations, and checks what comes back."""
